//! One task, played to its end and checked.

use viva_run::{SUBJECT, Unscored};
use viva_stats::Draws;

use super::episode::{Finding, Kind, Refusal};
use super::play::{Effect, Halt, LEFT, Play};
use super::script::Script;
use super::{Condition, Player, Work};
use crate::action::Layout;
use crate::agent::{Choice, Situation};
use crate::device::DeviceError;
use crate::screen::Sight;
use crate::suite::{Check, Instruction, Task};

/// How an episode's steps came to an end.
struct Ending {
    words: String,
    /// `None` outside the confinement.
    sight: Option<Sight>,
    /// A script did not get through.
    is_broken_off: bool,
}

impl<'a> Play<'a> {
    pub async fn trial(
        &mut self,
        task: &'a Task,
        player: &'a Player,
        repeat: u32,
    ) -> Result<(), Halt> {
        let (phone, episode) = (self.phone, &mut self.episode);
        let script = match (player, &phone.work) {
            (Player::Replay(index), Work::Replay(episodes)) => {
                Some(Script::Recording(&episodes[*index].1))
            }
            (Player::Solution, _) => Some(Script::Solution(&task.solution)),
            _ => None,
        };
        episode.kind = match (task.open_ended, task.checks.is_empty()) {
            _ if script.is_some() => Kind::Checked,
            (true, _) => Kind::OpenEnded,
            (false, true) => Kind::Graded,
            (false, false) => Kind::Checked,
        };
        episode.seed = match script {
            Some(Script::Recording(recorded)) => recorded.seed,
            _ => {
                (Draws::new(phone.settings.seed, &format!("episode {repeat}"), &task.name).word()
                    >> 33) as u32
            }
        };
        (episode.instruction, episode.repeat) = (task.text().to_owned(), repeat);
        episode.labels.extend(Some(task.app.clone()).filter(|app| !app.is_empty()));
        if let Player::Model { agent, condition, manual } = player {
            (episode.model, episode.condition) = (Some(agent.model.clone()), *condition);
            manual.as_ref().map_err(|cause| Halt::Unscored(cause.clone()))?;
        }
        let sight =
            self.begin(phone.start_of(phone.app_of(task), &task.start, self.episode.seed)).await?;
        if let Instruction::Read { page } = &task.instruction {
            let read = self.hand()?.query(page).await?;
            let text = read.clone().ok().and_then(|text| text.as_str().map(str::to_owned));
            self.episode.instruction = text.ok_or_else(|| {
                DeviceError::Unable(format!(
                    "the page gave no instruction, but {read:?}. Mend `{page}`"
                ))
            })?;
        }
        if !task.checks.is_empty() && self.unmet(task.checks.iter(), &sight).await?.is_empty() {
            let cause = "its checks hold before any step, so they would prove nothing. Mend them, or reset the app in `start`";
            return Err(Halt::Unscored(Unscored::new("checks", cause)));
        }
        let mut ahead = self.unmet(task.milestones.iter(), &sight).await?;
        let milestones = ahead.len();
        let ending = self.operate(task, player, script, sight, &mut ahead).await?;
        self.episode.ending = ending.words;
        self.episode.reward =
            (milestones > 0).then(|| 1.0 - ahead.len() as f64 / milestones as f64);
        self.conclude(task, ending.sight, ending.is_broken_off).await
    }

    async fn unmet(
        &mut self,
        checks: impl Iterator<Item = &'a Check>,
        sight: &Sight,
    ) -> Result<Vec<&'a Check>, Halt> {
        let mut unmet = Vec::new();
        for check in checks {
            unmet.extend(check.holds(self.hand()?, sight).await?.is_err().then_some(check));
        }
        Ok(unmet)
    }

    async fn operate(
        &mut self,
        task: &'a Task,
        player: &'a Player,
        script: Option<Script<'a>>,
        mut sight: Sight,
        ahead: &mut Vec<&'a Check>,
    ) -> Result<Ending, Halt> {
        let limit = script.map_or(self.phone.step_limit(task), |script| script.len() + 1);
        let (mut wants_grid, mut is_broken_off) = (false, false);
        let words = loop {
            if self.episode.actions >= limit {
                break format!("The agent used up its {limit} steps.");
            }
            let (mut step, choice, agent) = match (player, script) {
                (Player::Model { agent, condition, manual: Ok(manual) }, _) => {
                    let layout = match std::mem::take(&mut wants_grid) {
                        _ if *condition == Some(Condition::Coordinates) => Layout::Coordinates,
                        true => Layout::Grid,
                        false => Layout::Tags,
                    };
                    let (task, earlier) = (&self.episode.instruction, &self.episode.steps);
                    let situation = Situation {
                        task,
                        is_exploring: false,
                        sight: &sight,
                        layout,
                        manual,
                        earlier,
                    };
                    let (step, choice) =
                        self.consult(&self.mind(agent, SUBJECT), situation).await?;
                    (step, choice, Some(agent))
                }
                (_, script) => {
                    let script = script.unwrap_or(Script::Solution(&[]));
                    sight = self.await_cue(script, sight).await?;
                    let (step, choice) = self.cue(script, &sight)?;
                    (step, choice, None)
                }
            };
            let effect = match choice {
                Choice::Act(action) => {
                    self.take(&mut step, &action, &sight, (agent, &task.allow)).await
                }
                Choice::Grid => {
                    (wants_grid, step.words) = (true, "show the grid".to_owned());
                    Ok(Effect::Refused)
                }
                Choice::Finish => {
                    (self.episode.claimed, step.words) = (true, "finish".to_owned());
                    self.episode.steps.push(step);
                    break if script.is_some() {
                        "Every step was taken."
                    } else {
                        "The agent said that it had finished."
                    }
                    .to_owned();
                }
                Choice::Stuck(cause) => {
                    (is_broken_off, step.words) = (script.is_some(), "no step".to_owned());
                    self.episode.steps.push(step);
                    break cause;
                }
            };
            self.episode.steps.push(step);
            self.episode.actions += 1;
            match effect? {
                Effect::Refused => continue,
                Effect::Left => {
                    return Ok(Ending { words: LEFT.to_owned(), sight: None, is_broken_off: true });
                }
                Effect::Shows(after) => sight = after,
            }
            if !sight.screen.tree.nodes().is_empty() {
                *ahead = self.unmet(std::mem::take(ahead).into_iter(), &sight).await?;
            }
            if task.ends_when.is_some()
                && self.unmet(task.ends_when.iter(), &sight).await?.is_empty()
            {
                break "The app ended the episode.".to_owned();
            }
        };
        Ok(Ending { words, sight: Some(sight), is_broken_off })
    }

    async fn conclude(
        &mut self,
        task: &Task,
        sight: Option<Sight>,
        is_broken_off: bool,
    ) -> Result<(), Halt> {
        if let Some(sight) = &sight {
            self.episode.last_picture =
                Some(self.models.keep_picture(&sight.screen.picture.jpeg())?);
            for check in &task.checks {
                let failure = check.holds(self.hand()?, sight).await?.err();
                self.episode.checks.push(Finding { check: check.to_string(), failure });
            }
        }
        if let Some(expression) = &task.reward {
            let reward =
                self.hand()?.query(expression).await?.ok().and_then(|reward| reward.as_f64());
            self.episode.reward = Some(reward.unwrap_or(0.0).clamp(0.0, 1.0));
        }
        self.hand()?.save_session().await?;
        let episode = &mut self.episode;
        let has_passed =
            !is_broken_off && episode.checks.iter().all(|finding| finding.failure.is_none());
        episode.success = (episode.kind == Kind::Checked).then_some(has_passed);
        match episode.steps.iter().find(|step| step.refusal == Some(Refusal::Unattended)) {
            Some(step) if episode.success != Some(true) => Err(Halt::Unscored(Unscored::new(
                "refused",
                format!(
                    "nobody was there to confirm: {}. Run it in a terminal, or permit such steps with --allow or the suite's `allow`",
                    step.words
                ),
            ))),
            _ => Ok(()),
        }
    }
}
