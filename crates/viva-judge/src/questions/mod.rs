//! A question of one or more turns, with whatever its answers are held to.

mod checks;
mod reader;

use serde::{Deserialize, Serialize};
use viva_run::Exchange;

pub use self::checks::{Check, Test};
pub use self::reader::QuestionReader;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Question {
    pub id: String,
    pub category: Option<String>,
    pub system: Option<String>,
    /// Earlier turns, which are given and not judged.
    pub history: Vec<Exchange>,
    /// Documents that answers must keep to.
    pub context: Vec<String>,
    pub turns: Vec<String>,
    /// For each turn; empty where it has none.
    pub references: Vec<String>,
    pub rubric: Option<String>,
    pub criteria: Vec<Criterion>,
    pub checks: Vec<Check>,
    pub temperature: Option<f64>,
}

/// Something that an answer does or does not do, for a judge to decide.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Criterion {
    pub name: String,
    pub text: String,
}

impl Criterion {
    /// From `name: text`, `name=text`, or a text that is its own name.
    pub fn parse(written: &str) -> Self {
        let named = written.split_once([':', '=']).filter(|(name, text)| {
            !name.trim().is_empty()
                && !text.trim().is_empty()
                && name.split_whitespace().count() <= 3
        });
        let (name, text) = named.unwrap_or((written, written));
        Self { name: name.trim().to_owned(), text: text.trim().to_owned() }
    }
}
