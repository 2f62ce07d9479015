use std::time::Duration;

/// Sorted by what should happen next, not by where it came from.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ModelError {
    /// The request does not fit the model's context.
    #[error("{0}")]
    Overflow(String),
    /// This request has no usable answer, and asking again would not help.
    #[error("{0}")]
    Unanswerable(String),
    /// Asking again may help.
    #[error("{}", .0.cause)]
    Transient(Fault),
    /// A key, a name or a setting is wrong.
    #[error("{0}")]
    Misconfigured(String),
    /// No request can be answered for now: a quota is spent, or a server is down.
    #[error("{0}")]
    Unavailable(String),
    /// The request was not sent, because it could have passed the limit on cost.
    #[error("the next request could pass the limit on cost")]
    OverBudget,
    /// The request was not sent, because its run is stopping.
    #[error("the run is stopping")]
    Withdrawn,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    pub kind: FaultKind,
    pub cause: String,
    /// How long the server asked to be left alone.
    pub retry_after: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    /// No connection could be made.
    Unreachable,
    /// The server asked for fewer requests.
    RateLimited,
    /// The server reported an error of its own.
    Failed,
    /// The deadline passed. The server may have done the work, and may bill it.
    TimedOut,
    /// The reply was cut or garbled on its way. The server may bill it.
    Broken,
}

impl ModelError {
    pub fn misconfigured(cause: impl ToString) -> Self {
        Self::Misconfigured(cause.to_string())
    }

    pub fn overflow(needed: usize, limit: usize) -> Self {
        Self::Overflow(format!(
            "the request needs {needed} tokens and the model's context holds {limit}"
        ))
    }

    pub fn transient(kind: FaultKind, cause: impl Into<String>) -> Self {
        Self::Transient(Fault { kind, cause: cause.into(), retry_after: None })
    }

    /// The same error in other words.
    pub fn reworded(self, reword: impl FnOnce(String) -> String) -> Self {
        match self {
            Self::Overflow(cause) => Self::Overflow(reword(cause)),
            Self::Unanswerable(cause) => Self::Unanswerable(reword(cause)),
            Self::Transient(fault) => {
                Self::Transient(Fault { cause: reword(fault.cause), ..fault })
            }
            Self::Misconfigured(cause) => Self::Misconfigured(reword(cause)),
            Self::Unavailable(cause) => Self::Unavailable(reword(cause)),
            Self::OverBudget | Self::Withdrawn => self,
        }
    }
}
