//! How a device fails.

/// Sorted by what should happen next. Each has its cause and its remedy.
#[derive(Debug, thiserror::Error)]
pub enum DeviceError {
    /// Nothing can run until the user mends it.
    #[error("{0}")]
    Setup(String),
    /// It has stopped answering. Another device, or another try, may do.
    #[error("{0}")]
    Lost(String),
    /// It cannot do this one thing.
    #[error("{0}")]
    Unable(String),
}

impl DeviceError {
    pub(crate) fn setup(cause: impl ToString) -> Self {
        Self::Setup(cause.to_string())
    }

    pub(crate) fn unable(cause: impl ToString) -> Self {
        Self::Unable(cause.to_string())
    }
}

pub(super) type Outcome<T = ()> = Result<T, DeviceError>;

/// What a page's expression or a phone's command threw.
#[derive(Clone, Debug, PartialEq, thiserror::Error, derive_more::From)]
#[error("{0}")]
#[from(String, &str)]
pub struct ScriptError(String);

impl ScriptError {
    pub(crate) fn is_syntax_error(&self) -> bool {
        self.0.starts_with("SyntaxError")
    }
}
