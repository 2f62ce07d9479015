//! What a model is: requests, replies and errors. No I/O happens here.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

/// A language model, wherever it runs.
#[async_trait]
pub trait Model: Send + Sync {
    /// Gives each continuation's log-probability, all from one shared context.
    async fn score(&self, request: &ScoreRequest) -> Result<Scores, ModelError>;
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScoreRequest {
    pub prompt: String,
    pub continuations: Vec<String>,
    pub framing: Framing,
}

/// How a prompt and a continuation are joined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Framing {
    /// The texts as they are, with no end mark.
    Raw,
    /// The continuation is a whole reply: in the chat template, if the model has one,
    /// and otherwise as a [`plain_reply`].
    Reply,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scores {
    /// The prompt as the model saw it, with any chat template.
    pub prompt: String,
    /// Parallel to the request's continuations.
    pub continuations: Vec<Likelihood>,
    /// Tokens that the model processed.
    pub input_tokens: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Likelihood {
    /// The sum of the natural log-probabilities of the tokens after the context.
    pub logprob: f64,
    pub tokens: usize,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ModelError {
    #[error("the request needs {needed} tokens and the model's context holds {limit}")]
    Overflow { needed: usize, limit: usize },
    /// This request has no usable answer, and asking again would not help.
    #[error("{0}")]
    Unanswerable(String),
    /// No request can be answered until the cause is mended.
    #[error("{0}")]
    Unavailable(String),
}

/// Whether a character belongs to Chinese text, which puts no spaces between words.
pub fn is_chinese(character: char) -> bool {
    matches!(
        character,
        '\u{3000}'..='\u{303f}'
            | '\u{3400}'..='\u{9fff}'
            | '\u{f900}'..='\u{faff}'
            | '\u{ff00}'..='\u{ffef}'
            | '\u{20000}'..='\u{323af}'
    )
}

/// A reply as it follows `prompt` in plain text. Without the newline, a reply that is a prefix
/// of another would always be the likelier.
pub fn plain_reply(prompt: &str, reply: &str) -> String {
    let needs_space =
        prompt.chars().next_back().is_some_and(|last| !last.is_whitespace() && !is_chinese(last));
    format!("{}{reply}\n", if needs_space { " " } else { "" })
}

#[cfg(test)]
mod tests {
    use super::plain_reply;

    #[test]
    fn a_plain_reply_gets_a_space_only_where_writing_has_one() {
        assert_eq!(plain_reply("Answer:", "Paris"), " Paris\n");
        assert_eq!(plain_reply("Answer:\n", "Paris"), "Paris\n");
        assert_eq!(plain_reply("答案：", "北京"), "北京\n");
    }
}
