//! Votes, counted by what they are on.

use std::collections::BTreeMap;

pub(super) const PEOPLE: &str = "people";

/// What was voted on, with its models in order of name.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Key<'a> {
    /// The independent unit.
    pub(super) question: usize,
    pub(super) number: Option<u64>,
    pub(super) turn: Option<u32>,
    pub(super) models: [&'a str; 2],
    pub(super) answers: Option<[u32; 2]>,
}

/// For each key, how many votes were for its second model, for a tie, and for its first.
pub(super) type VoteCounts<'a> = BTreeMap<Key<'a>, [u64; 3]>;

pub(super) fn mean_score(votes: &[u64; 3]) -> f64 {
    (votes[1] as f64 / 2.0 + votes[2] as f64) / votes.iter().sum::<u64>() as f64
}
