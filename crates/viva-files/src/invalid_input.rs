//! The error for what a user wrote.

use crate::error::FileError;
use crate::version::VersionError;

/// Why a row, a file or a setting cannot be used, with the remedy. Whoever knows its place adds that.
#[derive(Clone, Debug, PartialEq, thiserror::Error, derive_more::From)]
#[error("{0}")]
#[from(String, &str)]
pub struct InvalidInput(String);

/// An [`InvalidInput`], written as for `format!`.
#[macro_export]
macro_rules! invalid {
    ($($message:tt)+) => { $crate::InvalidInput::from(format!($($message)+)) };
}

impl From<FileError> for InvalidInput {
    fn from(error: FileError) -> Self {
        Self(error.to_string())
    }
}

impl From<VersionError> for InvalidInput {
    fn from(error: VersionError) -> Self {
        Self(error.to_string())
    }
}
