//! Where a question comes from, and who has worked on it.

use serde::{Deserialize, Serialize};
use viva_files::Cell;

/// Each `…_by` is `model:NAME`, `labeller:FILE` or `person:NAME`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Origin {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub source: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub page: Option<u32>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub quote: String,
    /// Around the quote, for a reviewer.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub passage: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub written_by: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub edited_by: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub translated_by: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub labelled_by: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub checked_by: String,
    /// It got its labels after it was checked.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub labels_unchecked: bool,
    /// By whoever checked it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub rejected: bool,
    /// The first that had it.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub release: String,
    /// When that was made, in RFC 3339.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub released: String,
}

impl Origin {
    /// Another tool's column of this name holds something else, and gives `None`.
    pub(super) fn of_cell(cell: &Cell) -> Option<Box<Self>> {
        let origin = match cell {
            Cell::Map(_) => Self::deserialize(cell.to_json()),
            other => serde_json::from_str(other.text()?),
        };
        origin.ok().filter(|origin| *origin != Self::default()).map(Box::new)
    }

    /// As it now stands, with its labels.
    pub fn is_checked_by_a_person(&self) -> bool {
        self.checked_by.starts_with("person:") && !self.labels_unchecked
    }
}
