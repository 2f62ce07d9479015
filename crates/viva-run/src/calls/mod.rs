//! All that happens between an evaluation's request and a model: the user's presets, stored
//! replies, the budget, rate limits and retries.

mod budget;
mod client;
mod context;
mod journal;
mod memory_journal;
mod preset;
mod price;
mod rate_limiter;
mod rate_share;
mod retries;

use serde::{Deserialize, Serialize};
use viva_model::{
    Finish, Incomplete, Listener, Model, ModelError, Reply, Request, ScoreRequest, Scores, Tokens,
    estimated_tokens, secrets,
};

pub(crate) use self::budget::Budget;
pub use self::client::{ModelClient, ModelConfig, SUBJECT};
pub(crate) use self::context::CallContext;
pub(crate) use self::journal::{Digest, Entry, EntryKind, JournalWriter, Place};
pub(crate) use self::memory_journal::MemoryJournal;
pub use self::preset::Preset;
pub(crate) use self::price::Money;
pub use self::price::Price;
pub use self::rate_limiter::Limits;
pub(crate) use self::rate_limiter::PROBATION;
pub(crate) use self::rate_share::{Share, SharedRateLimiter};

/// The most that a chat template adds to a request, and to each of its messages.
const TEMPLATE_TOKENS: (u64, u64) = (64, 8);
/// The most that a provider adds to explain tools.
const TOOL_TOKENS: u64 = 600;
/// What an image usually takes, and the most: GPT-4o mini counts very many.
const IMAGE_TOKENS: (u64, u64) = (1000, 50_000);

#[derive(Clone, Serialize)]
pub(crate) enum Call {
    Generate(Request),
    Score(ScoreRequest),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Answer {
    Reply(Reply),
    Scores(Scores),
}

impl Call {
    async fn send(
        &self,
        model: &dyn Model,
        listener: Option<Listener<'_>>,
    ) -> Result<Answer, ModelError> {
        match self {
            Self::Generate(request) => model.generate(request, listener).await.map(|mut reply| {
                secrets::known().redact_reply(&mut reply);
                Answer::Reply(reply)
            }),
            Self::Score(request) => model.score(request).await.map(Answer::Scores),
        }
    }

    fn redacted(mut self) -> Self {
        match &mut self {
            Self::Generate(request) => secrets::known().redact_request(request),
            Self::Score(request) => secrets::known().redact_score_request(request),
        }
        self
    }

    /// A guess. A server reads the prompt again for each continuation; the engine does not.
    pub fn usual_tokens(&self, is_remote: bool) -> Tokens {
        let output = match self {
            Self::Generate(request) => request.usual_tokens.min(request.sampling.max_tokens),
            Self::Score(_) => 0,
        };
        let input = self.input_tokens(estimated_tokens, IMAGE_TOKENS.0, is_remote);
        Tokens { input, cached_input: 0, output: output.into() }
    }

    /// A bound: no token is shorter than a byte.
    pub fn most_tokens(&self) -> Tokens {
        let (added, output) = match self {
            Self::Generate(request) => (
                TEMPLATE_TOKENS.1 * request.messages.len() as u64
                    + if request.tools.is_empty() && request.schema.is_none() {
                        0
                    } else {
                        TOOL_TOKENS
                    },
                request.sampling.max_tokens.into(),
            ),
            Self::Score(request) => (TEMPLATE_TOKENS.0 * request.continuations.len() as u64, 0),
        };
        let input = self.input_tokens(|text| text.len() as u64, IMAGE_TOKENS.1, true);
        Tokens { input: input + added + TEMPLATE_TOKENS.0, cached_input: 0, output }
    }

    fn input_tokens(&self, count: fn(&str) -> u64, per_image: u64, repeats_prompt: bool) -> u64 {
        match self {
            Self::Generate(Request { messages, tools, schema, schema_is_optional, .. }) => {
                let in_json = |value: serde_json::Value| count(&value.to_string());
                let of_message = |message: &viva_model::Message| match message {
                    viva_model::Message::Assistant(reply) => in_json(serde_json::json!(reply)),
                    _ => count(message.text()) + per_image * message.images().len() as u64,
                };
                // An optional schema is small, and the bound's allowance for a schema covers it.
                let schema = schema.clone().filter(|_| !schema_is_optional);
                let declared = tools.iter().map(|tool| tool.declaration()).chain(schema);
                messages.iter().map(of_message).chain(declared.map(in_json)).sum()
            }
            Self::Score(ScoreRequest { system, prompt, continuations, .. }) => {
                let readings = 1 + if repeats_prompt { continuations.len() as u64 } else { 0 };
                readings * (count(prompt) + system.as_deref().map_or(0, count))
                    + continuations.iter().map(|text| count(text)).sum::<u64>()
            }
        }
    }
}

impl Answer {
    pub fn tokens(&self) -> Option<Tokens> {
        match self {
            Self::Reply(reply) => reply.tokens,
            Self::Scores(scores) => {
                Some(Tokens { input: scores.input_tokens, ..Tokens::default() })
            }
        }
    }

    fn is_blank(&self) -> bool {
        matches!(self, Self::Reply(reply) if reply.is_blank())
    }

    /// An empty reply may be chance, and a filter may be the account's setting.
    fn is_worth_sharing(&self) -> bool {
        !matches!(self, Self::Reply(reply) if matches!(reply.incomplete(), Some(Incomplete::Empty | Incomplete::Filtered)))
    }

    fn is_cut_short(&self) -> bool {
        matches!(self, Self::Reply(reply) if reply.finish == Finish::Length)
    }

    pub fn into_reply(self) -> Result<Reply, ModelError> {
        if let Self::Reply(reply) = self { Ok(reply) } else { Err(damaged()) }
    }

    pub fn into_scores(self) -> Result<Scores, ModelError> {
        if let Self::Scores(scores) = self { Ok(scores) } else { Err(damaged()) }
    }
}

fn damaged() -> ModelError {
    ModelError::Unavailable("a stored reply is damaged. Restore the store from a copy".to_owned())
}
