//! The judges, and how one is asked for a verdict.

mod args;
mod call;
mod case;
mod fastchat;
mod judgment;
mod prompts;

use serde::{Deserialize, Serialize};
pub(crate) use viva_grade::verdict::{self, Choice, Grade, Verdict};

pub(crate) use self::args::PanelArgs;
pub(crate) use self::call::{JUDGE, JudgeCall, USUAL_ANSWER_TOKENS, UnscoredCause, solution};
pub(crate) use self::case::{Case, Prompt};
pub use self::fastchat::FastChatPrompts;
pub(crate) use self::judgment::{BothOrders, Judgment};
pub use self::prompts::Prompts;

#[derive(Clone, Serialize, Deserialize)]
pub struct Judge {
    pub name: String,
    pub max_tokens: u32,
    /// It is also asked how likely each verdict is.
    pub gives_probabilities: bool,
}

#[derive(Serialize, Deserialize)]
pub struct JudgePanel {
    pub judges: Vec<Judge>,
    pub prompts: Prompts,
}
