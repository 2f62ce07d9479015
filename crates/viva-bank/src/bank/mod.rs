//! Files to questions. Reading gives the good rows together with every problem found.

mod answer;
mod answer_format;
mod candidate;
mod cells;
mod columns;
mod draft;
mod labels;
mod layout;
mod origin;
mod reader;

use serde::{Deserialize, Serialize};
use viva_files::{FileError, Source};

pub use self::answer_format::AnswerFormat;
pub use self::origin::Origin;
pub use self::reader::BankReader;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Question {
    pub id: String,
    pub question: String,
    /// At least two, all different.
    pub options: Vec<String>,
    /// The right option's text.
    pub answer: String,
    pub labels: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Box<Origin>>,
}

#[derive(Default)]
pub struct Bank {
    pub questions: Vec<Question>,
    pub problems: Vec<Problem>,
    /// Guesses that reading had to make, which the user should know of.
    pub notes: Vec<String>,
    /// Questions that a reviewer rejected, which are not among the rest.
    pub turned_down: u64,
}

impl Bank {
    pub fn rejected(&self) -> u64 {
        self.problems.iter().filter(|problem| problem.rejected).count() as u64
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Problem {
    pub file: String,
    pub sheet: Option<String>,
    pub line: u64,
    /// The cause, then the remedy.
    pub message: String,
    /// The row was left out. Otherwise it was kept.
    pub rejected: bool,
}

impl std::fmt::Display for Problem {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            formatter,
            "{}: {}",
            place(&self.file, self.sheet.as_deref(), self.line),
            self.message
        )
    }
}

fn place(file: &str, sheet: Option<&str>, line: u64) -> String {
    match sheet {
        Some(sheet) => format!("{file} [{sheet}], line {line}"),
        None => format!("{file}, line {line}"),
    }
}

#[derive(Debug, thiserror::Error)]
pub enum BankError {
    #[error(transparent)]
    File(#[from] FileError),
    /// The file can be read, and holds something other than questions.
    #[error("{file}: {cause}")]
    NotABank { file: String, cause: String },
    /// The file was meant as a bank, and no row of it can be used.
    #[error("{0}")]
    Unusable(Problem),
}

/// The built-in, model-written bank.
pub fn starter_bank() -> Source {
    Source::from_bytes("starter", include_bytes!("../../data/starter.jsonl").to_vec())
}
