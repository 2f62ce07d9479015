//! Settings that a server turns out not to take. A deployment's name does not tell a model's
//! family, so the first refusal does.

use std::sync::{Mutex, MutexGuard, PoisonError};

use serde_json::Value;

use crate::refusal::Refusal;

/// A reply can do without these. Stop sequences are applied by Viva in any case.
const DISPENSABLE: [&str; 5] = ["temperature", "top_p", "stream_options", "seed", "stop"];
const UNWELCOME: &[&str] = &[
    "unsupported",
    "not support",
    "deprecated",
    "not permitted",
    "not allowed",
    "unexpected",
    "unknown",
    "unrecognized",
    "cannot both",
    "may only be set",
];

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Quirk {
    Lacks(&'static str),
    Renames(&'static str, &'static str),
}

#[derive(Default)]
pub(crate) struct Quirks(Mutex<Vec<Quirk>>);

impl Quirks {
    pub fn apply(&self, body: &mut Value) {
        let Some(fields) = body.as_object_mut() else { return };
        for quirk in self.known().iter() {
            match *quirk {
                Quirk::Lacks(name) => drop(fields.remove(name)),
                Quirk::Renames(old, new) => {
                    let value = fields.remove(old);
                    fields.extend(value.map(|value| (new.to_owned(), value)));
                }
            }
        }
    }

    /// Returns whether it is news.
    pub fn learn(&self, quirk: Quirk) -> bool {
        let mut known = self.known();
        let is_new = !known.contains(&quirk);
        known.extend(is_new.then_some(quirk));
        is_new
    }

    fn known(&self) -> MutexGuard<'_, Vec<Quirk>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Quirk {
    /// The quirk that made a server refuse `body`, if that is the cause.
    pub fn behind(refusal: &Refusal, body: &Value) -> Option<Self> {
        // OpenRouter does not say which parameter no host takes.
        if refusal.status == 404 && refusal.mentions(&["the requested parameters"]) {
            return DISPENSABLE.into_iter().find(|name| body.get(name).is_some()).map(Self::Lacks);
        }
        if !matches!(refusal.status, 400 | 422) || !refusal.mentions(UNWELCOME) {
            return None;
        }
        let is_blamed = |name: &str| {
            let mut words = refusal.message.split(|c: char| !c.is_alphanumeric() && c != '_');
            body.get(name).is_some() && words.any(|word| word == name)
        };
        if is_blamed("max_tokens") && refusal.mentions(&["max_completion_tokens"]) {
            return Some(Self::Renames("max_tokens", "max_completion_tokens"));
        }
        DISPENSABLE.into_iter().find(|name| is_blamed(name)).map(Self::Lacks)
    }
}

/// Whether the server refused a limit on tokens that is more than it could write in any case.
/// Without it, the reply is still shorter than that limit.
pub(crate) fn is_limit_too_generous(refusal: &Refusal, body: &Value) -> bool {
    let limit = body["max_tokens"].to_string();
    let mut numbers = refusal.message.split(|c: char| !c.is_ascii_digit());
    refusal.status == 400
        && refusal.mentions(&["max_tokens", "completion", "output tokens", "in the output"])
        && numbers.any(|number| number == limit)
}
