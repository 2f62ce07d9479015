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

/// What one voter has voted on: for each question's id, its turns and pairs.
#[derive(Default)]
pub(super) struct Seen(HashMap<String, HashSet<(usize, [usize; 2])>>);

impl Seen {
    pub fn add(&mut self, question: &str, turn: usize, mut pair: [usize; 2]) -> bool {
        pair.sort_unstable();
        self.0.entry(question.to_owned()).or_default().insert((turn, pair))
    }

    fn has(&self, question: &str, turn: usize, mut pair: [usize; 2]) -> bool {
        pair.sort_unstable();
        self.0.get(question).is_some_and(|seen| seen.contains(&(turn, pair)))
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
            turns
                .filter(move |&turns| !seen.has(&question.id, turns, pair))
                .map(move |turns| Pick { pair, question, turns })
        })
    }

    /// One that the voter has not voted on. Questions that are new to them come first, since a
    /// vote shows who wrote two of a question's answers.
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
