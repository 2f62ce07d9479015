//! Battles between answers that were written earlier.

use std::collections::{HashMap, HashSet};

use viva_stats::SeededRng;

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
