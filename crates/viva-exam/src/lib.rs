//! Question banks, and the exam that ranks each question's options.

mod bank;
mod exam;
mod taxonomy;
mod wording;

pub use bank::{AnswerFormat, Bank, BankError, BankReader, Problem, Question, starter_bank};
pub use exam::{Exam, Language, Layout, Material, Method, PlanError, Scoring, Settings, Subject};
pub use taxonomy::{Taxonomy, TaxonomyError};
