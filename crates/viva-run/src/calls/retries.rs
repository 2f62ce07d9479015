//! Whether a failed request is sent again, and when failures show that a model is beyond help.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use viva_model::{Fault, FaultKind, ModelError};

const FIRST_WAIT: Duration = Duration::from_millis(250);
const LONGEST_WAIT: Duration = Duration::from_secs(30);
/// A server that asks for a longer pause stops the run.
const LONGEST_ASKED_WAIT: Duration = Duration::from_secs(300);
/// Each takes a whole deadline.
const MAX_TIMEOUTS: u32 = 4;
/// For a server that has never answered, and is most likely not started.
const FIRST_CONTACT_RETRIES: u32 = 2;
/// A 429 is no fault of the request while others get through, but even that has an end.
const MAX_EXCUSES: u32 = 50;
/// So many requests in a row, given up while no other was answered, stop the run.
const STRIKES: u32 = 3;

/// How a model has been doing.
#[derive(Default)]
pub(super) struct Health {
    answers: u64,
    has_answered: bool,
    strikes: u32,
}

/// One call's failures so far.
pub(super) struct Attempts {
    retries: u32,
    failures: u32,
    timeouts: u32,
    excuses: u32,
    /// The model's answers to other calls when this one began, and when it last failed.
    answers_at_start: u64,
    answers_seen: u64,
}

impl Health {
    pub fn answered(&mut self) {
        *self = Self { answers: self.answers + 1, has_answered: true, strikes: 0 };
    }

    pub fn answered_earlier(&mut self) {
        self.has_answered = true;
    }

    pub fn begin(&self, retries: u32) -> Attempts {
        let (answers_at_start, answers_seen) = (self.answers, self.answers);
        Attempts { retries, failures: 0, timeouts: 0, excuses: 0, answers_at_start, answers_seen }
    }

    /// A model that rejects every request is being asked wrongly.
    pub fn rejected(&mut self, cause: String) -> ModelError {
        self.strikes += u32::from(!self.has_answered);
        if self.has_answered || self.strikes < STRIKES {
            return ModelError::Unanswerable(cause);
        }
        ModelError::Misconfigured(format!(
            "every request is rejected: {cause}. Check the model's settings"
        ))
    }

    /// How long to wait before the next attempt, or why there is none.
    pub fn after(&mut self, attempts: &mut Attempts, fault: Fault) -> Result<Duration, ModelError> {
        let Fault { kind, cause, retry_after } = fault;
        if let Some(asked) = retry_after.filter(|&asked| asked > LONGEST_ASKED_WAIT) {
            let minutes = asked.as_secs().div_ceil(60);
            return Err(ModelError::Unavailable(format!(
                "{cause}. Wait {minutes} minutes, as it asks"
            )));
        }
        let others_get_through = self.answers > attempts.answers_seen;
        attempts.answers_seen = self.answers;
        if kind == FaultKind::RateLimited && others_get_through && attempts.excuses < MAX_EXCUSES {
            attempts.excuses += 1;
        } else {
            attempts.failures += 1;
            attempts.timeouts += u32::from(kind == FaultKind::TimedOut);
        }
        let is_absent = kind == FaultKind::Unreachable;
        let retries = match is_absent && self.answers == 0 {
            true => attempts.retries.min(FIRST_CONTACT_RETRIES),
            false => attempts.retries,
        };
        if attempts.failures <= retries && attempts.timeouts < MAX_TIMEOUTS {
            // Limits on rate are by the minute, which the waits must outlast.
            let head_start = if kind == FaultKind::RateLimited { 2 } else { 0 };
            let doublings = (attempts.failures + head_start).saturating_sub(1).min(16);
            let wait = (FIRST_WAIT * (1 << doublings)).min(LONGEST_WAIT);
            return Ok(retry_after.unwrap_or_else(|| wait.mul_f64(jitter())));
        }

        self.strikes += u32::from(self.answers == attempts.answers_at_start);
        let tries = attempts.failures + attempts.excuses;
        let cause = if tries > 1 { format!("{cause} (tried {tries} times)") } else { cause };
        Err(if is_absent {
            ModelError::Unavailable(format!("{cause}. Start the server, or correct its address"))
        } else if self.strikes >= STRIKES {
            ModelError::Unavailable(format!("no request is answered: {cause}. Check the server"))
        } else {
            ModelError::transient(kind, cause)
        })
    }
}

/// From 0.75 to 1, so that requests which failed together do not return together.
fn jitter() -> f64 {
    0.75 + (RandomState::new().hash_one(()) % 256) as f64 / 1024.0
}
