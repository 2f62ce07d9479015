//! What became of one item.

use serde::{Deserialize, Serialize};

/// What became of one item. It serialises as a line of the JSON export.
#[derive(Serialize)]
pub struct Record<O> {
    pub id: String,
    pub subject: String,
    #[serde(flatten)]
    pub outcome: O,
    pub unscored: Option<Unscored>,
    #[serde(skip)]
    pub stage: usize,
    #[serde(skip)]
    pub position: u32,
    #[serde(skip)]
    pub is_measurement: bool,
}

/// A failure of the harness, which is never a score.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Unscored {
    /// One word that such failures share.
    pub reason: String,
    pub detail: String,
}

impl Unscored {
    /// A run is not complete while it has such items.
    pub const UNANSWERED: &str = "unanswered";
    pub const UNANSWERABLE: &str = "unanswerable";

    pub fn new(reason: &str, detail: impl Into<String>) -> Self {
        Self { reason: reason.to_owned(), detail: detail.into() }
    }

    /// For a failure that another try may not meet.
    pub fn transient(detail: String) -> Self {
        Self::new(Self::UNANSWERED, detail)
    }

    /// Resuming the run may score it.
    pub fn is_transient(&self) -> bool {
        self.reason == Self::UNANSWERED
    }
}

/// Where a record is in its run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Address {
    pub stage: u32,
    pub position: u32,
}
