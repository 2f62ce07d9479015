//! The languages that prompts are written in.

use serde::{Deserialize, Serialize};
use viva_launch::Choices;
use viva_model::is_chinese;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Language {
    #[serde(rename = "en")]
    English,
    #[serde(rename = "zh")]
    Chinese,
}

impl Language {
    /// Compares Chinese characters with Latin words, so that neither a quoted name nor a
    /// formula decides it. LaTeX commands are not words.
    pub fn of(question: &str) -> Self {
        let chinese = question
            .chars()
            .filter(|&character| is_chinese(character) && character.is_alphabetic())
            .count();
        let runs =
            question.split(|character: char| !character.is_ascii_alphabetic() && character != '\\');
        let words = runs.filter(|run| run.len() > 1 && !run.contains('\\')).count();
        if chinese > words { Self::Chinese } else { Self::English }
    }
}

pub const LANGUAGES: Choices<Option<Language>> =
    &[("auto", None), ("en", Some(Language::English)), ("zh", Some(Language::Chinese))];
