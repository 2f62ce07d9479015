//! Battles between answers that were written earlier.

use std::collections::{HashMap, HashSet};

use viva_stats::{Draws, Schedule};

use crate::answers::{Answer, Answers};

#[derive(Clone)]
pub struct RecordedQuestion {
    pub id: String,
    pub category: Option<String>,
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

    fn picks<'a>(&'a self, pair: [usize; 2], seen: &Seen) -> impl Iterator<Item = Pick<'a>> {
        self.questions.iter().flat_map(move |question| {
            let turns = 1..=self.turns(pair[0], question).min(self.turns(pair[1], question));
            turns.filter(move |_| seen.is_blind(&question.id, pair)).map(move |turns| Pick {
                pair,
                question,
                turns,
            })
        })
    }

    /// One of whose answers the voter knows no author. Questions that are new to them come first.
    pub(super) fn pick(
        &self,
        schedule: &Schedule,
        draws: &mut Draws,
        seen: &Seen,
    ) -> Option<Pick<'_>> {
        [true, false].into_iter().find_map(|must_be_new| {
            let picks = |pair| {
                self.picks(pair, seen)
                    .filter(move |pick| !must_be_new || !seen.0.contains_key(&pick.question.id))
            };
            let pair =
                schedule.draw(draws, |first, second| picks([first, second]).next().is_some())?;
            picks(pair).nth(draws.below(picks(pair).count()))
        })
    }
}
