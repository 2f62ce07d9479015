//! What a server's error means, whichever vendor's words it is in.

use std::time::Duration;

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use reqwest::header::HeaderMap;
use serde_json::Value;
use viva_model::{Fault, FaultKind, ModelError};

use crate::endpoint::Endpoint;

const EXCERPT_CHARS: usize = 400;

const SPENT: &[&str] = &[
    "insufficient_quota",
    "credit_balance_exhausted",
    "usage_limit_exceeded",
    "spend_limit_exceeded",
    "spend_limit_reached",
    "billing_error",
    "billing_hard_limit",
    "credit balance",
    "api usage limits",
    "specified usage limits",
    "perday",
    "per-day",
    "limit: 0",
];
const FILTERED: &[&str] = &[
    "content_filter",
    "invalid_prompt",
    "content_policy_violation",
    "cyber_policy",
    "content filtering policy",
    "moderation",
    "flagged",
];
const OVERFLOWED: &[&str] = &[
    "context_length_exceeded",
    "exceed_context_size",
    "prompt is too long",
    "exceed context limit",
    "maximum number of tokens",
    "context length",
    "context window",
    "context size",
    "longer than the maximum allowed length",
    "request_too_large",
];
const WRONG_KEY: &[&str] = &["api_key_invalid", "invalid_api_key", "authentication_error"];
const WRONG_MODEL: &[&str] =
    &["model_not_found", "not a valid model", "invalid model", "unknown model", "not_found_error"];

pub(crate) struct Refusal {
    pub status: u16,
    pub message: String,
    /// The whole body, in lower case: vendors put their codes in many places.
    words: String,
    retry_after: Option<Duration>,
    should_retry: Option<bool>,
}

impl Refusal {
    pub fn new(status: u16, headers: &HeaderMap, body: &str) -> Self {
        let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
        let parsed = serde_json::from_str::<Value>(body).unwrap_or_default();
        // Gemini's streaming route wraps its error in a list.
        let parsed = parsed.get(0).unwrap_or(&parsed);
        let error = parsed.get("error").unwrap_or(parsed);
        let message =
            [&error["message"], error, &error["detail"]].into_iter().find_map(Value::as_str);
        let mut details = error["details"].as_array().into_iter().flatten();
        let retry_after = (header("retry-after-ms").and_then(|delay| seconds(delay, 0.001)))
            .or_else(|| header("retry-after").and_then(delay_or_date))
            .or_else(|| {
                let delay = details.find_map(|detail| detail["retryDelay"].as_str())?;
                seconds(delay.trim_end_matches('s'), 1.0)
            });
        Self {
            status,
            message: excerpt(message.unwrap_or(body)),
            words: body.to_lowercase(),
            retry_after,
            should_retry: header("x-should-retry").and_then(|wish| wish.parse().ok()),
        }
    }

    /// The error that a document or an event holds in place of a reply.
    pub fn inside(document: &Value) -> Option<Self> {
        let is_error = |error: &&Value| {
            error.as_object().is_some_and(|fields| !fields.is_empty())
                || error.as_str().is_some_and(|message| !message.is_empty())
        };
        let error =
            [&document["error"], &document["choices"][0]["error"]].into_iter().find(is_error);
        let error = error.or((document["object"] == "error").then_some(document))?;
        let code = error["code"].as_u64().and_then(|code| u16::try_from(code).ok());
        let status = code.filter(|code| (400..600).contains(code)).unwrap_or_else(|| {
            match error["type"].as_str().unwrap_or_default() {
                "rate_limit_error" => 429,
                "invalid_request_error" => 400,
                _ => 500,
            }
        });
        Some(Self::new(status, &HeaderMap::new(), &error.to_string()))
    }

    pub fn mentions(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.words.contains(phrase))
    }

    /// The provider blocked the prompt, which is an outcome and not a failure.
    pub fn is_filter(&self) -> bool {
        matches!(self.status, 400 | 403) && self.mentions(FILTERED)
    }

    pub fn into_error(self, endpoint: &Endpoint) -> ModelError {
        let Self { status, retry_after, .. } = self;
        let message = self.message.trim_end_matches('.');
        let said = format!("{} answered {status}: {message}", endpoint.address());
        let may_pass = matches!(status, 408 | 409 | 429 | 500 | 502..);
        if (status == 402 && retry_after.is_none()) || (status < 500 && self.mentions(SPENT)) {
            ModelError::Unavailable(format!("the quota is spent; {said}. Add credit, or wait"))
        } else if status == 413 || (matches!(status, 400 | 422 | 500) && self.mentions(OVERFLOWED))
        {
            ModelError::Overflow(said)
        } else if matches!(status, 401 | 403 | 407) || self.mentions(WRONG_KEY) {
            ModelError::Misconfigured(format!("{said}. {}", endpoint.key_remedy))
        } else if matches!(status, 404 | 405) || self.mentions(WRONG_MODEL) {
            ModelError::Misconfigured(format!("{said}. Check the model's name and the address"))
        } else if status < 400 {
            ModelError::Misconfigured(format!("{said}. Give the address that it redirects to"))
        } else if self.should_retry.unwrap_or(may_pass || status == 402) {
            let is_crowded = matches!(status, 402 | 429 | 529);
            let kind = if is_crowded { FaultKind::RateLimited } else { FaultKind::Failed };
            ModelError::Transient(Fault { kind, cause: said, retry_after })
        } else {
            ModelError::Unanswerable(said)
        }
    }
}

fn seconds(count: &str, unit: f64) -> Option<Duration> {
    Duration::try_from_secs_f64(count.trim().parse::<f64>().ok()? * unit).ok()
}

fn delay_or_date(text: &str) -> Option<Duration> {
    seconds(text, 1.0).or_else(|| {
        let date = DateTimeParser::new().parse_timestamp(text).ok()?;
        Some(Timestamp::now().duration_until(date).try_into().unwrap_or_default())
    })
}

/// The start of a text, on one line.
pub(crate) fn excerpt(text: &str) -> String {
    let words = text.split_whitespace().flat_map(|word| [" ", word]).skip(1);
    let mut characters = words.flat_map(str::chars);
    let mut start: String = characters.by_ref().take(EXCERPT_CHARS).collect();
    start.extend(characters.next().map(|_| '…'));
    if start.is_empty() { "nothing".to_owned() } else { start }
}
