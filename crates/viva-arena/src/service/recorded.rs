//! Battles between answers that were written earlier.

use std::collections::{HashMap, HashSet};

use viva_run::Evaluation;
use viva_stats::SeededRng;
use viva_store::{Run, Store, StoreError};

use crate::answers::{Answer, Answers};

#[derive(Clone)]
pub struct RecordedQuestion {
    pub id: String,
    pub category: Option<String>,
    /// What the models were given besides, each with a heading.
    pub background: Vec<(&'static str, String)>,
    pub turns: Vec<String>,
}

pub struct Recorded {
    pub questions: Vec<RecordedQuestion>,
    pub answers: Answers,
}

/// For each question's id, the models whose answers a vote has revealed to one voter.
#[derive(Default)]
pub(super) struct Seen(HashMap<String, HashSet<usize>>);

impl Seen {
    /// Returns whether both were still hidden.
    pub fn add(&mut self, question: &str, pair: [usize; 2]) -> bool {
        let was_blind = self.is_blind(question, pair);
        self.0
            .entry(question.to_owned())
            .or_default()
            .extend(pair.into_iter().filter(|_| was_blind));
        was_blind
    }

    fn is_blind(&self, question: &str, pair: [usize; 2]) -> bool {
        self.0.get(question).is_none_or(|seen| !pair.iter().any(|model| seen.contains(model)))
    }
}

pub(super) struct Pick<'a> {
    pub pair: [usize; 2],
    pub question: &'a RecordedQuestion,
    /// How many of its turns are shown.
    pub turns: usize,
}

impl Recorded {
    pub(super) fn answer(&self, model: usize, question: &RecordedQuestion) -> Option<&Answer> {
        self.answers.models.get(model)?.1.get(&question.id)
    }

    /// Whether any two models have answered the same question.
    pub fn has_battle(&self) -> bool {
        let models = 0..self.answers.models.len();
        self.questions.iter().any(|question| {
            models.clone().filter(|&model| self.turns(model, question) > 0).count() > 1
        })
    }

    fn turns(&self, model: usize, question: &RecordedQuestion) -> usize {
        self.answer(model, question)
            .map_or(0, |answer| answer.turns.len().min(question.turns.len()))
    }

    /// A battle of whose answers the voter knows no author. Each is equally likely, so that the votes are
    /// a random sample of what a judge would see. Questions that are new to the voter come first.
    pub(super) fn pick(&self, rng: &mut SeededRng, seen: &Seen) -> Option<Pick<'_>> {
        let models = |question: &RecordedQuestion, turns: usize| {
            let is_ready = |&model: &usize| {
                self.turns(model, question) >= turns && seen.is_blind(&question.id, [model; 2])
            };
            Vec::from_iter((0..self.answers.models.len()).filter(is_ready))
        };
        [true, false].into_iter().find_map(|must_be_new| {
            let questions = self
                .questions
                .iter()
                .filter(|question| !must_be_new || !seen.0.contains_key(&question.id));
            let turns = Vec::from_iter(questions.flat_map(|question| {
                (1..=question.turns.len()).map(move |turns| (question, turns))
            }));
            let pairs = |&(question, turns): &(&RecordedQuestion, usize)| {
                let count = models(question, turns).len();
                (count * count.saturating_sub(1)) as f64
            };
            let (question, turns) =
                turns[rng.weighted(&Vec::from_iter(turns.iter().map(pairs)))?];
            let mut models = models(question, turns);
            rng.shuffle(&mut models);
            Some(Pick { pair: *models.first_chunk()?, question, turns })
        })
    }
}

impl Recorded {
    /// Adds a run's answers. Returns how many are left out, since their ids stand for other questions.
    pub fn add_run<E: Evaluation>(
        &mut self,
        store: &Store,
        run: &Run,
        evaluation: &E,
    ) -> Result<usize, StoreError> {
        let Recorded { questions, answers } = self;
        let earlier_models = Vec::from_iter(answers.models.iter().map(|(name, _)| name.clone()));
        let mut places: HashMap<_, _> =
            questions.iter().map(|question| question.id.clone()).zip(0..).collect();
        let (mut reworded, mut backgrounds) = (0, evaluation.backgrounds());
        let (first_new, mut systems) = (questions.len(), HashSet::new());
        for record in store.records::<E::Outcome>(&run.id) {
            let record = record?;
            let groups = evaluation.groups(E::item_scores(&record.outcome).labels);
            let category =
                groups.into_iter().find(|group| group.dimension != "turn").map(|group| group.name);
            let pictures = E::images(&record.outcome)
                .into_iter()
                .filter_map(|name| store.image_store().path(&name));
            let images = vec![Vec::from_iter(pictures)];
            let exchanges = E::exchanges(record.outcome);
            if exchanges.is_empty() {
                continue;
            }
            let (prompts, turns): (Vec<_>, _) =
                exchanges.into_iter().map(|exchange| (exchange.prompt, exchange.answer)).unzip();
            let place = *places.entry(record.id.clone()).or_insert(questions.len());
            questions.extend((place == questions.len()).then(|| RecordedQuestion {
                id: record.id.clone(),
                category,
                background: backgrounds.remove(&*record.id).unwrap_or_default(),
                turns: Vec::new(),
            }));
            let known = &mut questions[place].turns;
            if prompts.starts_with(known) {
                *known = prompts;
            } else if !known.starts_with(&prompts) {
                reworded += 1;
                continue;
            }
            systems.insert(
                run.provenance
                    .pin(&record.subject)
                    .and_then(|pin| pin["preset"]["system"].as_str()),
            );
            // The same model in two runs may have been set up in two ways.
            let model = match earlier_models.contains(&record.subject) {
                true => format!("{} in {}", record.subject, run.title()),
                false => record.subject,
            };
            answers.of_model(&model).entry(record.id).or_insert(Answer { turns, images });
        }
        // A system prompt that only some models had would tell the voter which they are.
        if let [Some(system)] = Vec::from_iter(systems)[..] {
            for question in &mut questions[first_new..] {
                question.background.insert(0, ("System prompt", system.to_owned()));
            }
        }
        Ok(reworded)
    }
}
