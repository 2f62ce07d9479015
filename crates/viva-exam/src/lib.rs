//! The exam, which ranks each question's options.

mod exam;

pub use exam::{
    Exam, Layout, Material, Method, Options, PlanError, Scoring, Settings, Subject, Unanimous,
};
