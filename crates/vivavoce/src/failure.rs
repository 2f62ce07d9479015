//! How a command ends, and the exit code for each way.

use std::process::ExitCode;

use crate::terminal;

pub type Outcome<T = ()> = Result<T, Failure>;

#[derive(Debug)]
pub enum Failure {
    /// A check found something, and has said what.
    Check,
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
}

impl<E: std::error::Error> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::refused(error)
    }
}

pub fn exit_code(outcome: Outcome) -> ExitCode {
    let (code, messages) = match outcome {
        Ok(()) | Err(Failure::ClosedPipe) => (0, Vec::new()),
        Err(Failure::Check) => (1, Vec::new()),
        Err(Failure::Refused(messages)) => (2, messages),
        Err(Failure::Stopped(message)) => (3, vec![message]),
    };
    messages.iter().for_each(terminal::error);
    ExitCode::from(code)
}
