//! How a command ends, and the exit code for each way.

use viva_model::ModelError;

pub type Outcome<T = ()> = Result<T, Failure>;

#[derive(Debug)]
pub enum Failure {
    /// A check found something, and has said what.
    Check,
    /// The run finished, and has failed.
    Failed(Vec<String>),
    /// Bad usage or input; nothing was run.
    Refused(Vec<String>),
    /// The work ended early.
    Stopped(String),
    /// Whoever read the output has gone, as `head` does.
    ClosedPipe,
}

impl Failure {
    pub fn refused(message: impl ToString) -> Self {
        Self::Refused(vec![message.to_string()])
    }

    /// For a finished run's errors.
    pub fn if_any(errors: Vec<String>) -> Outcome {
        if errors.is_empty() { Ok(()) } else { Err(Self::Failed(errors)) }
    }

    /// For a call outside any run.
    pub fn of_model(error: ModelError) -> Self {
        match error {
            ModelError::Transient(fault) => Self::Stopped(format!("{}. Try again", fault.cause)),
            ModelError::Unavailable(cause) => Self::Stopped(cause),
            ModelError::Overflow(cause) => Self::refused(format!("{cause}. Shorten the prompt")),
            other => Self::refused(other),
        }
    }

    /// Says where in a file the cause lies.
    pub fn at(self, place: &str) -> Self {
        match self {
            Self::Refused(causes) => {
                Self::Refused(causes.iter().map(|cause| format!("{place}: {cause}")).collect())
            }
            other => other,
        }
    }

    /// What clap found wrong, on one line, for flags that came from no command line.
    pub fn gist(error: &clap::Error) -> String {
        let whole = error.render().to_string();
        let first = whole.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
        viva_model::one_line(first)
    }

    pub fn messages(self) -> Vec<String> {
        match self {
            Self::Check | Self::ClosedPipe => Vec::new(),
            Self::Failed(messages) | Self::Refused(messages) => messages,
            Self::Stopped(message) => vec![message],
        }
    }
}

impl<E: std::error::Error> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::refused(error)
    }
}
