//! One file for each command: its arguments, and what it does with them.

pub mod arena;
pub mod ask;
pub mod bank;
pub mod cache;
pub mod compare;
pub mod completions;
pub mod data;
pub mod doctor;
pub mod exam;
pub mod export;
pub mod import;
pub mod init;
pub mod judge;
pub mod phone;
pub mod runs;
pub mod sandbox;
pub mod score;
pub mod suite;
pub mod view;

use std::ops::RangeBounds;

use clap::builder::{PossibleValuesParser, RangedU64ValueParser, TypedValueParser};

pub type Choices<T> = &'static [(&'static str, T)];

/// Parses one of a few words, so that the crates below need not know clap.
pub fn choice<T: Copy + Send + Sync + 'static>(
    choices: Choices<T>,
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(choices.iter().map(|&(word, _)| word)).try_map(|chosen| {
        choices
            .iter()
            .find(|(word, _)| *word == chosen)
            .map(|&(_, value)| value)
            .ok_or("no such choice")
    })
}

pub fn count(range: impl RangeBounds<u64>) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(range)
}
