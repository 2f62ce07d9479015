//! All that a voter may know of a battle. It holds no name until the vote is stored.

use serde::Serialize;

use crate::votes::Winner;

#[derive(Clone)]
pub struct BlindView {
    pub phase: Phase,
    /// What both models were given before the first turn, each with a heading.
    pub background: Vec<(&'static str, String)>,
    pub turns: Vec<Turn>,
    /// Another prompt would be taken.
    pub can_continue: bool,
}

#[derive(Clone, Serialize)]
#[serde(tag = "phase", rename_all = "snake_case")]
pub enum Phase {
    Answering,
    /// For a vote or another prompt.
    Open,
    Storing,
    Failed {
        message: &'static str,
    },
    Voted {
        models: [String; 2],
        winner: Winner,
        is_rated: bool,
    },
}

#[derive(Clone, Default)]
pub struct Turn {
    pub prompt: String,
    /// Left and right.
    pub answers: [Written; 2],
}

#[derive(Clone, Default)]
pub struct Written {
    pub text: String,
    /// Their numbers within the battle.
    pub images: Vec<usize>,
    pub progress: Progress,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Progress {
    #[default]
    Writing,
    Done,
    CutShort,
    Failed,
}

impl Phase {
    /// Nothing more happens until the voter acts.
    pub fn is_settled(&self) -> bool {
        !matches!(self, Self::Answering | Self::Storing)
    }
}

/// Why a voter's request is not met. No message depends on which models are in the battle.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error("Write a prompt first.")]
    EmptyPrompt,
    #[error("The prompt is longer than {0} characters. Shorten it.")]
    LongPrompt(usize),
    #[error("That is too many requests in a minute. Try again in {0} s.")]
    TooFast(u64),
    #[error("The arena is full at the moment. Try again shortly.")]
    Crowded,
    #[error("The arena has reached its limit on spending. Ask whoever runs it to raise that.")]
    Spent,
    #[error("You have voted on every pair of answers that is still blind for you. Thank you.")]
    Exhausted,
    #[error("You hold no such battle; it may have expired. Start a new one.")]
    NoSuchBattle,
    #[error("The models are still answering. Wait for both.")]
    Answering,
    #[error("This battle has its vote already. Start a new one.")]
    Voted,
    #[error("This battle could not be finished, so it takes no vote. Start a new one.")]
    Failed,
    #[error("This battle takes no more prompts. Vote, or start a new one.")]
    NoMoreTurns,
    #[error("The vote could not be stored, and does not count. Tell whoever runs the arena.")]
    Unstored,
}
