//! The error of an action.

use viva_grade::Unreadable;

/// Why an action cannot be read, or has no place on the screen.
#[derive(Clone, Debug, PartialEq, thiserror::Error, derive_more::From)]
#[error("{0}")]
#[from(String, &str)]
pub struct ActionError(String);

impl From<ActionError> for Unreadable {
    fn from(error: ActionError) -> Self {
        error.0.into()
    }
}
