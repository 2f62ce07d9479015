//! Open-ended questions, answered by models and judged by others; and audits of such a judge.

mod audit;
mod bench;
mod judging;
mod questions;

pub use audit::{Audit, AuditMaterial, LabelledPair, read_pairs};
pub use bench::{Bench, FastChatPrompts, Judge, PlanError, Prompts};
pub use judging::{
    FastChatFiles, Import, ImportSettings, Judging, Material, Mode, Settings, Subject,
};
pub use questions::{Check, Criterion, Question, QuestionReader, Test, starter_questions};
