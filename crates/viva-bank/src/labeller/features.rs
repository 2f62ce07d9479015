//! A question as a sparse vector: TF-IDF over runs of words, and pieces of longer words.

use std::collections::HashMap;

use crate::bank::Question;
use crate::terms::{add_runs, each_word, hash};

const LONGEST_RUN: usize = 3;
const PIECE_BYTES: usize = 5;
/// A term that only one question has cannot be told from noise, and such terms are most of all.
const MIN_QUESTIONS: u32 = 2;

pub(super) type Vector = Vec<(u32, f32)>;

/// In order, each as often as it occurs.
pub(super) fn terms(question: &Question) -> Vec<u64> {
    let mut terms = Vec::new();
    for text in [&question.question].into_iter().chain(&question.options) {
        add_runs(text, LONGEST_RUN, &mut terms);
        each_word(text, |word| terms.extend(word.as_bytes().windows(PIECE_BYTES).map(hash)));
    }
    terms.sort_unstable();
    terms
}

#[derive(Default)]
pub(super) struct Vocabulary {
    /// Each term's number and weight.
    pub known: HashMap<u64, (u32, f32)>,
}

impl Vocabulary {
    pub fn of(questions: &[&[u64]]) -> Self {
        let mut all = Vec::from_iter(
            questions.iter().flat_map(|terms| terms.chunk_by(u64::eq).map(|same| same[0])),
        );
        all.sort_unstable();
        let common = all.chunk_by(u64::eq).filter(|same| same.len() as u32 >= MIN_QUESTIONS);
        let rarity = |count: usize| 1.0 + ((1 + questions.len()) as f32 / (1 + count) as f32).ln();
        Self {
            known: common
                .zip(0..)
                .map(|(same, number)| (same[0], (number, rarity(same.len()))))
                .collect(),
        }
    }

    /// Of unit length.
    pub fn vector(&self, terms: &[u64]) -> Vector {
        let weighted = terms.chunk_by(u64::eq).filter_map(|same| {
            let &(number, rarity) = self.known.get(&same[0])?;
            Some((number, rarity * (1.0 + (same.len() as f32).ln())))
        });
        let mut vector = Vec::from_iter(weighted);
        let length = vector.iter().map(|(_, value)| value * value).sum::<f32>().sqrt();
        vector.iter_mut().for_each(|(_, value)| *value /= length);
        vector
    }
}
