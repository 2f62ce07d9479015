//! Retries with exponential backoff, and when failures show that a model is beyond help.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use tokio::time::Instant;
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
const MAX_UNCOUNTED_429S: u32 = 50;
/// So many questions in a row, given up while no request was answered, stop the run.
const MAX_ABANDONED: usize = 3;
/// As do so many that a model rejects in a row, after it has answered others.
const REJECTIONS: usize = 20;

const NOTE_INTERVAL: Duration = Duration::from_secs(60);

/// How a model has been doing.
#[derive(Default)]
pub(super) struct RetryPolicy {
    answers: u64,
    has_answered: bool,
    /// The sets that have been given up, or rejected, since the last answer.
    abandoned: HashSet<u32>,
    rejections: HashSet<u32>,
    last_note: Option<Instant>,
}

/// One call's failures so far.
pub(super) struct Attempts {
    set: Option<u32>,
    retries: u32,
    failures: u32,
    timeouts: u32,
    uncounted_429s: u32,
    /// The model's answers to other calls when this one began, and when it last failed.
    answers_at_start: u64,
    answers_seen: u64,
}

impl RetryPolicy {
    pub fn answered(&mut self) {
        *self = Self {
            answers: self.answers + 1,
            has_answered: true,
            last_note: self.last_note,
            ..Self::default()
        };
    }

    pub fn answered_earlier(&mut self) {
        self.has_answered = true;
    }

    pub fn begin(&self, retries: u32, set: Option<u32>) -> Attempts {
        let (answers_at_start, answers_seen) = (self.answers, self.answers);
        Attempts {
            set,
            retries,
            failures: 0,
            timeouts: 0,
            uncounted_429s: 0,
            answers_at_start,
            answers_seen,
        }
    }

    /// Whether a delay is long enough to be noticed, and none has been explained lately.
    pub fn deserves_note(&mut self, attempts: &Attempts, wait: Duration) -> bool {
        let is_noticeable = attempts.timeouts > 0 || wait >= Duration::from_secs(1);
        let is_due =
            is_noticeable && self.last_note.is_none_or(|last| last.elapsed() >= NOTE_INTERVAL);
        self.last_note = is_due.then(Instant::now).or(self.last_note);
        is_due
    }

    /// A model that rejects every request is being asked wrongly, or is out of order.
    pub fn rejected(&mut self, attempts: &Attempts, cause: String) -> ModelError {
        self.rejections.extend(attempts.set);
        match (self.has_answered, self.rejections.len()) {
            (false, MAX_ABANDONED..) => ModelError::Misconfigured(format!(
                "every request is rejected: {cause}. Check the model's settings"
            )),
            (true, REJECTIONS..) => ModelError::Unavailable(format!(
                "every request is now rejected: {cause}. Check the server and the account"
            )),
            _ => ModelError::Unanswerable(cause),
        }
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
        if kind == FaultKind::RateLimited
            && others_get_through
            && attempts.uncounted_429s < MAX_UNCOUNTED_429S
        {
            attempts.uncounted_429s += 1;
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
            let head_start =
                if kind == FaultKind::RateLimited && retry_after.is_none() { 2 } else { 0 };
            let doublings = (attempts.failures + head_start).saturating_sub(1).min(16);
            let wait = (FIRST_WAIT * (1 << doublings)).min(LONGEST_WAIT);
            return Ok(wait.mul_f64(jitter()).max(retry_after.unwrap_or_default()));
        }

        self.abandoned.extend(attempts.set.filter(|_| self.answers == attempts.answers_at_start));
        let tries = attempts.failures + attempts.uncounted_429s;
        let cause = if tries > 1 { format!("{cause} (tried {tries} times)") } else { cause };
        Err(if is_absent {
            ModelError::Unavailable(format!("{cause}. Start the server, or correct its address"))
        } else if self.abandoned.len() >= MAX_ABANDONED {
            let remedy = if kind == FaultKind::TimedOut { ", or raise --timeout" } else { "" };
            ModelError::Unavailable(format!(
                "no request is answered: {cause}. Check the server{remedy}"
            ))
        } else {
            ModelError::transient(kind, cause)
        })
    }
}

/// From 0.75 to 1, so that requests which failed together do not return together.
fn jitter() -> f64 {
    0.75 + (RandomState::new().hash_one(()) % 256) as f64 / 1024.0
}
