//! The exam, which ranks each question's options.

mod exam;
mod spec;

pub use exam::{
    Exam, Layout, Material, Method, Options, PlanError, Scoring, Settings, Subject, Unanimous,
};
pub use spec::ExamSpec;
