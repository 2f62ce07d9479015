//! Question banks, their writing, labelling and release, and the exam that ranks each question's options.

mod bank;
mod exam;
mod jobs;
mod labeller;
mod release;
mod review;
mod taxonomy;
mod terms;
mod wording;

pub use bank::{AnswerFormat, Bank, BankError, BankReader, Problem, Question, starter_bank};
pub use exam::{
    Exam, Language, Layout, Material, Method, Options, PlanError, Scoring, Settings, Subject,
    Unanimous,
};
pub use jobs::{BankJob, BankTask, label_names, passages};
pub use labeller::{Labelled, Labeller};
pub use release::{Change, Manifest, QUESTIONS, Release, diff};
pub use review::{Decision, Review, Row};
pub use taxonomy::{Taxonomy, TaxonomyError};
