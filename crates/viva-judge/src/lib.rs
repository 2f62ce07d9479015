//! Open-ended questions.

mod questions;

pub use questions::{Check, Criterion, Question, QuestionReader, Test};
