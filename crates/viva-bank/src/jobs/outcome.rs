//! What a model made of one piece of material.

use serde::{Deserialize, Serialize};

use super::flaws::Flaw;
use crate::bank::Question;

#[derive(Default, Serialize, Deserialize)]
pub struct TaskOutcome {
    /// The passage, or the question as it was.
    pub(super) material: String,
    /// The document, for a passage.
    pub(super) labels: Vec<String>,
    pub(super) drafts: Vec<Draft>,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Draft {
    pub(super) question: Option<Question>,
    pub(super) confidence: Vec<f64>,
    /// Why it is dropped.
    pub(super) flaw: Option<Flaw>,
    pub(super) reply: String,
}
