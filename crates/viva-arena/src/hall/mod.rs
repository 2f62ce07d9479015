//! Where battles are held: who meets whom, what a voter may do, and what is stored.

mod bout;
mod floor;
mod pace;
mod recorded;
mod scene;

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use tokio::sync::watch;
use viva_model::ModelError;
use viva_run::OpenRun;
use viva_stats::{Draws, Schedule};

use self::bout::Bout;
use self::floor::Floor;
use self::pace::Pace;
use self::recorded::Pick;
pub use self::recorded::{Recorded, RecordedQuestion};
pub use self::scene::{Phase, Refusal, Scene, Turn};
use self::scene::{Progress, Written};
use crate::battle::Battle;
use crate::identity::Identity;
use crate::leaderboard::{RankError, Ranking, Settings};
use crate::picture;
use crate::votes::{Vote, Winner};

const MAX_TURNS: usize = 20;
/// Reading a battle, its images and the leaderboard, and voting: so many for each prompt allowed.
const REQUESTS_PER_PROMPT: usize = 20;
const LEAST_REQUESTS: usize = 300;
const REST: Duration = Duration::from_secs(60);
const FAILED: &str = "A model could not answer. The battle does not count against either.";
const SPENT: &str = "The arena has reached its limit on spending. The battle does not count.";
const TOO_DEAR: &str =
    "This battle could pass the arena's limit on spending, and does not count. Try a shorter one.";
/// In bytes. If even such a prompt cannot be paid for, the arena takes no more.
const SHORT_PROMPT: usize = 200;

pub struct Rules {
    /// In characters.
    pub max_prompt: usize,
    /// Prompts, or recorded battles, for each visitor.
    pub per_minute: usize,
    /// Tells whoever runs the arena what voters must not hear.
    pub note: fn(String),
}

pub struct Contestant {
    pub name: String,
    /// What else it may call itself.
    pub other_names: Vec<String>,
}

#[derive(Clone)]
pub struct Visitor {
    /// As votes record it. It cannot be turned back into the cookie.
    voter: String,
    address: IpAddr,
}

impl Visitor {
    pub fn new(cookie: &str, address: IpAddr) -> Self {
        Self {
            voter: format!("arena_user_{}", &viva_files::sha256(cookie.as_bytes())[..16]),
            address,
        }
    }
}

pub struct Hall {
    run: Arc<OpenRun>,
    pub rules: Rules,
    contestants: Vec<(String, Identity)>,
    /// Its models are the contestants, in order.
    recorded: Option<Recorded>,
    floor: Mutex<Floor>,
}

impl Hall {
    /// `earlier` holds the votes of this arena's earlier sittings.
    pub fn new(
        run: Arc<OpenRun>,
        rules: Rules,
        contestants: Vec<Contestant>,
        recorded: Option<Recorded>,
        earlier: Vec<Vote>,
    ) -> std::io::Result<Self> {
        let mut floor = Floor {
            schedule: Schedule::new(contestants.len()),
            // With a seed that could be known, so could the pairs.
            draws: Draws::new(0, "arena", &viva_run::secret()?),
            bouts: HashMap::new(),
            votes: Vec::new(),
            ranking: None,
            seen: HashMap::new(),
            prompts: Pace::new(rules.per_minute),
            requests: Pace::new(LEAST_REQUESTS.max(rules.per_minute * REQUESTS_PER_PROMPT)),
            rests: vec![Instant::now(); contestants.len()],
            is_spent: false,
        };
        for vote in earlier {
            let index =
                |model: &str| contestants.iter().position(|contestant| contestant.name == model);
            let pair = index(&vote.models[0]).zip(index(&vote.models[1])).map(<[usize; 2]>::from);
            pair.inspect(|&[first, second]| floor.schedule.begin(first, second));
            if let (Some(_), Some(pair), Some(voter), Some(question)) =
                (&recorded, pair, &vote.voter, &vote.question)
            {
                floor.seen.entry(voter.to_string()).or_default().add(question, pair);
            }
            floor.count(vote, pair);
        }
        let with_identity = |Contestant { name, mut other_names }| {
            other_names.push(name.clone());
            (name, Identity::of(&other_names))
        };
        Ok(Self {
            run,
            rules,
            contestants: contestants.into_iter().map(with_identity).collect(),
            recorded,
            floor: Mutex::new(floor),
        })
    }

    fn floor(&self) -> MutexGuard<'_, Floor> {
        self.floor.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn is_recorded(&self) -> bool {
        self.recorded.is_some()
    }

    /// Counts a request of any kind.
    pub fn admit(&self, visitor: &Visitor) -> Result<(), Refusal> {
        self.floor().requests.admit(visitor)
    }

    /// Another's battle looks the same as one that does not exist.
    fn bout(&self, visitor: &Visitor, id: &str) -> Result<Arc<Bout>, Refusal> {
        self.floor()
            .bouts
            .get(id)
            .filter(|bout| bout.voter == visitor.voter)
            .cloned()
            .ok_or(Refusal::NoSuchBattle)
    }

    pub fn watch(&self, visitor: &Visitor, id: &str) -> Result<watch::Receiver<Scene>, Refusal> {
        Ok(self.bout(visitor, id)?.scene.subscribe())
    }

    fn checked(&self, prompt: &str) -> Result<Turn, Refusal> {
        match prompt.trim() {
            "" => Err(Refusal::EmptyPrompt),
            long if long.chars().count() > self.rules.max_prompt => {
                Err(Refusal::LongPrompt(self.rules.max_prompt))
            }
            _ if self.floor().is_spent => Err(Refusal::Spent),
            _ => Ok(Turn { prompt: prompt.trim_end().to_owned(), ..Turn::default() }),
        }
    }

    /// Returns the battle's id. Recorded answers need no prompt.
    pub fn begin(self: &Arc<Self>, visitor: &Visitor, prompt: &str) -> Result<String, Refusal> {
        let first = self.recorded.is_none().then(|| self.checked(prompt)).transpose()?;
        let mut floor = self.floor();
        floor.prompts.admit(visitor)?;
        floor.make_room(&visitor.voter)?;
        let Floor { draws, seen, .. } = &mut *floor;
        let id = format!("{:016x}{:016x}", draws.word(), draws.word());
        let pick = self.recorded.as_ref().map(|recorded| {
            let pick =
                recorded.pick(draws, seen.get(&visitor.voter).unwrap_or(&Default::default()));
            pick.map(|pick| (recorded, pick)).ok_or(Refusal::Exhausted)
        });
        let pick = pick.transpose()?;
        let pair = pick
            .as_ref()
            .map(|(_, pick)| pick.pair)
            .or_else(|| floor.draw_pair())
            .ok_or(Refusal::Exhausted)?;
        floor.schedule.begin(pair[0], pair[1]);
        let mut bout = Bout {
            voter: visitor.voter.clone(),
            position: self.run.new_position(),
            question_id: id.clone(),
            category: None,
            pair,
            models: pair.map(|model| self.contestants[model].0.clone()),
            images: Vec::new(),
            scene: watch::Sender::new(Scene {
                background: Vec::new(),
                phase: Phase::Answering,
                turns: Vec::from_iter(first),
                can_continue: false,
            }),
            replies: Mutex::default(),
            begun: Instant::now(),
        };
        pick.inspect(|(recorded, pick)| stage(&mut bout, recorded, pick));
        let bout = Arc::new(bout);
        floor.bouts.insert(id.clone(), bout.clone());
        if self.recorded.is_none() {
            tokio::spawn(self.clone().fight(bout));
        }
        Ok(id)
    }

    pub fn ask(self: &Arc<Self>, visitor: &Visitor, id: &str, prompt: &str) -> Result<(), Refusal> {
        let (bout, turn) = (self.bout(visitor, id)?, self.checked(prompt)?);
        self.floor().prompts.admit(visitor)?;
        bout.advance(|scene| {
            std::mem::take(&mut scene.can_continue).then_some(()).ok_or(Refusal::NoMoreTurns)?;
            scene.phase = Phase::Answering;
            scene.turns.push(turn);
            Ok(())
        })?;
        tokio::spawn(self.clone().fight(bout));
        Ok(())
    }

    /// It goes on if the voter's connection drops, so that a reloaded page finds the answers.
    async fn fight(self: Arc<Self>, bout: Arc<Bout>) {
        let seeds = [(); 2].map(|()| self.floor().draws.seed());
        let (left, right) =
            tokio::join!(bout.answer(&self.run, 0, seeds[0]), bout.answer(&self.run, 1, seeds[1]));
        let (mut causes, mut message) = (Vec::new(), FAILED);
        for (side, error) in [left, right]
            .into_iter()
            .enumerate()
            .filter_map(|(side, outcome)| Some((side, outcome.err()?)))
        {
            match error {
                ModelError::OverBudget => {
                    let turns = &bout.scene.borrow().turns.clone();
                    message = if turns.len() == 1 && turns[0].prompt.len() <= SHORT_PROMPT {
                        SPENT
                    } else {
                        TOO_DEAR
                    };
                }
                ModelError::Misconfigured(_) | ModelError::Unavailable(_) => {
                    self.floor().rests[bout.pair[side]] = Instant::now() + REST
                }
                _ => {}
            }
            let (model, cause) = (&bout.models[side], error.to_string());
            causes.push(if cause.starts_with(model) { cause } else { format!("{model}: {cause}") });
        }
        if causes.is_empty() {
            bout.scene.send_modify(|scene| {
                (scene.phase, scene.can_continue) = (Phase::Open, scene.turns.len() < MAX_TURNS)
            });
        } else {
            self.floor().is_spent |= message == SPENT;
            self.give_up(&bout, causes.join("; "), message).await;
        }
    }

    async fn give_up(&self, bout: &Bout, cause: String, message: &'static str) {
        (self.rules.note)(format!("a battle failed, and is not rated. {cause}"));
        let _ = self.keep(bout, Err(cause)).await;
        bout.scene.send_modify(|scene| scene.phase = Phase::Failed { message });
    }

    /// Returns whether the battle is rated.
    async fn keep(&self, bout: &Bout, ending: Result<Winner, String>) -> Result<bool, Refusal> {
        let record = bout.record(bout.pair.map(|model| &self.contestants[model].1), ending);
        let vote = Battle::vote(&record, false);
        self.run.keep(record).await.map_err(|_| Refusal::Unstored)?;
        let is_rated = vote.winner.is_ok();
        self.floor().count(vote, Some(bout.pair));
        Ok(is_rated)
    }

    fn close(&self, bout: &Bout) -> Result<(), Refusal> {
        let mut floor = self.floor();
        bout.advance(|scene| {
            // A vote in another tab may have revealed one of its answers.
            let seen =
                self.recorded.is_some().then(|| floor.seen.entry(bout.voter.clone()).or_default());
            let is_first = seen.is_none_or(|seen| seen.add(&bout.question_id, bout.pair));
            is_first.then_some(()).ok_or(Refusal::Voted)?;
            (scene.phase, scene.can_continue) = (Phase::Storing, false);
            Ok(())
        })
    }

    /// Returns once the vote is stored, with the names.
    pub async fn vote(
        self: &Arc<Self>,
        visitor: &Visitor,
        id: &str,
        winner: Winner,
    ) -> Result<Phase, Refusal> {
        let bout = self.bout(visitor, id)?;
        self.close(&bout)?;
        let hall = self.clone();
        let storing = tokio::spawn(async move {
            let is_rated = hall.keep(&bout, Ok(winner)).await?;
            let phase = Phase::Voted { models: bout.models.clone(), winner, is_rated };
            bout.scene.send_modify(|scene| scene.phase = phase.clone());
            Ok(phase)
        });
        storing.await.unwrap_or(Err(Refusal::Unstored))
    }

    /// A PNG. An image that cannot be shown ends the battle, so that nobody loses by it.
    pub async fn image(
        &self,
        visitor: &Visitor,
        id: &str,
        number: usize,
    ) -> Result<Vec<u8>, Refusal> {
        let bout = self.bout(visitor, id)?;
        let path = bout.images.get(number).cloned().ok_or(Refusal::NoSuchBattle)?;
        let encoding = tokio::task::spawn_blocking(move || {
            picture::as_bare_png(&path).map_err(|error| format!("{}: {error}", path.display()))
        });
        let cause = match encoding.await.unwrap_or_else(|error| Err(error.to_string())) {
            Ok(png) => return Ok(png),
            Err(cause) => cause,
        };
        bout.advance(|scene| {
            scene.phase = Phase::Failed { message: FAILED };
            Ok(())
        })?;
        self.give_up(&bout, cause, FAILED).await;
        Err(Refusal::Failed)
    }

    /// Blocks while it is worked out, which is once for each number of votes.
    pub fn ranking(&self) -> Result<Arc<Ranking>, RankError> {
        let votes = match &*self.floor() {
            Floor { ranking: Some((count, ranking)), votes, .. } if *count == votes.len() => {
                return Ok(ranking.clone());
            }
            Floor { votes, .. } => votes.clone(),
        };
        // Were a failure counted for its models, a voter could look up who had been in their battle.
        let ranking = Arc::new(Ranking::of(
            &votes,
            &Settings { names_unrated: false, ..Settings::default() },
        )?);
        self.floor().ranking = Some((votes.len(), ranking.clone()));
        Ok(ranking)
    }
}

fn stage(bout: &mut Bout, recorded: &Recorded, pick: &Pick<'_>) {
    (bout.question_id, bout.category) = (pick.question.id.clone(), pick.question.category.clone());
    let mut turn = |(index, prompt): (usize, &String)| {
        let answers = pick.pair.map(|model| {
            let answer = recorded.answer(model, pick.question);
            let first = bout.images.len();
            bout.images.extend(
                answer.and_then(|answer| answer.images.get(index)).into_iter().flatten().cloned(),
            );
            let text =
                answer.and_then(|answer| answer.turns.get(index)).cloned().unwrap_or_default();
            Written { text, images: (first..bout.images.len()).collect(), progress: Progress::Done }
        });
        Turn { prompt: prompt.clone(), answers }
    };
    let turns = pick.question.turns.iter().enumerate().take(pick.turns).map(&mut turn).collect();
    let background = pick.question.background.clone();
    bout.scene.send_replace(Scene { phase: Phase::Open, background, turns, can_continue: false });
}
