use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use viva_model::{Framing, Likelihood, Model, ModelError, ScoreRequest, Scores, plain_reply};

use crate::backend;
use crate::checkpoint::Checkpoint;
use crate::decoder::Decode;
use crate::error::EngineError;
use crate::pack::Pack;
use crate::settings::{Settings, TemplateUse};
use crate::tokens::Split;

/// A trie larger than this goes on in another pass.
const MAX_BRANCH_ROWS: usize = 2048;
/// Tokenising takes about a hundred times a text's size in memory.
const MAX_TEXT_BYTES: usize = 4 << 20;

/// A loaded model.
#[derive(Clone)]
pub struct Engine {
    checkpoint: Arc<Checkpoint>,
    uses_template: bool,
    /// One pass at a time: each uses every core, and memory stays bounded.
    decoder: Arc<Mutex<Box<dyn Decode>>>,
}

impl Engine {
    pub fn load(checkpoint: Arc<Checkpoint>, settings: Settings) -> Result<Self, EngineError> {
        let decoder = Arc::new(Mutex::new(backend::load(&checkpoint, settings)?));
        let uses_template = match settings.chat_template {
            TemplateUse::Auto => !checkpoint.has_vestigial_template(),
            chosen => chosen == TemplateUse::Always,
        };
        Ok(Self { checkpoint, uses_template, decoder })
    }

    /// Whether this build and machine can run with `settings`.
    pub fn check(settings: Settings) -> Result<(), EngineError> {
        backend::device(settings).map(drop)
    }

    fn score_now(&self, request: &ScoreRequest) -> Result<Scores, ModelError> {
        let (prompt, continuations) = self.frame(request)?;
        let split = self.tokenise(&prompt, &continuations)?;
        let mut scores = Scores {
            prompt,
            continuations: split
                .continuations
                .iter()
                .map(|tokens| Likelihood { logprob: 0.0, tokens: tokens.len() })
                .collect(),
            input_tokens: 0,
        };
        for pack in Pack::lay_out(&split.context, &split.continuations, MAX_BRANCH_ROWS) {
            let decoder = self.decoder.lock().unwrap_or_else(PoisonError::into_inner);
            // From inside the pool, each kernel starts without waking a sleeping thread.
            let decoder = &**decoder;
            let logprobs = rayon::scope(|_| decoder.log_probabilities(&pack))
                .map_err(|error| ModelError::Unavailable(error.to_string()))?;
            for (target, logprob) in pack.targets.iter().zip(logprobs) {
                scores.continuations[target.continuation].logprob += f64::from(logprob);
            }
            scores.input_tokens += pack.len() as u64;
        }
        if scores.continuations.iter().any(|likelihood| !likelihood.logprob.is_finite()) {
            let reason = "the model's output is not a finite number. Check its weights, or use \
                 --precision f32";
            return Err(ModelError::Unanswerable(reason.to_owned()));
        }
        Ok(scores)
    }

    fn frame(&self, request: &ScoreRequest) -> Result<(String, Vec<String>), ModelError> {
        let ScoreRequest { prompt, continuations, framing } = request;
        Ok(match (framing, self.checkpoint.chat.as_ref().filter(|_| self.uses_template)) {
            (Framing::Raw, _) => (prompt.clone(), continuations.clone()),
            (Framing::Reply, Some(chat)) => (
                chat.prompt(prompt).map_err(|error| {
                    ModelError::Unanswerable(format!("the chat template fails: {error}"))
                })?,
                continuations.iter().map(|reply| format!("{reply}{}", chat.end_mark)).collect(),
            ),
            (Framing::Reply, None) => (
                prompt.clone(),
                continuations.iter().map(|reply| plain_reply(prompt, reply)).collect(),
            ),
        })
    }

    fn tokenise(&self, prompt: &str, continuations: &[String]) -> Result<Split, ModelError> {
        if prompt.len() + continuations.iter().map(String::len).sum::<usize>() > MAX_TEXT_BYTES {
            let limit = MAX_TEXT_BYTES >> 20;
            return Err(ModelError::Unanswerable(format!(
                "the request holds more than {limit} MiB of text. Shorten it"
            )));
        }
        let split = self
            .checkpoint
            .vocabulary
            .split(prompt, continuations)
            .map_err(|error| ModelError::Unanswerable(error.to_string()))?;
        let longest = split.continuations.iter().map(Vec::len).max().unwrap_or(0);
        // A continuation's last token is predicted without being fed, so it takes no position.
        let needed = split.context.len() + longest.saturating_sub(1);
        let limit = self.checkpoint.shape.context;
        if needed > limit {
            return Err(ModelError::Overflow { needed, limit });
        }
        let known = self.checkpoint.parts.tokens.weight.rows();
        if let Some(token) = split
            .continuations
            .iter()
            .flatten()
            .chain(&split.context)
            .find(|&&token| token as usize >= known)
        {
            return Err(ModelError::Unanswerable(format!(
                "the tokenizer gives token {token}, and the model knows only {known}. Use the \
                 tokenizer that it was trained with"
            )));
        }
        Ok(split)
    }
}

#[async_trait]
impl Model for Engine {
    async fn score(&self, request: &ScoreRequest) -> Result<Scores, ModelError> {
        let (engine, request) = (self.clone(), request.clone());
        let outcome = tokio::task::spawn_blocking(move || engine.score_now(&request)).await;
        outcome.unwrap_or_else(|error| {
            Err(ModelError::Unavailable(format!("the engine failed: {error}")))
        })
    }
}
