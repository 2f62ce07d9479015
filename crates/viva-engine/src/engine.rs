use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use serde_json::json;
use viva_model::{
    Framing, Likelihood, Listener, Model, ModelError, Reply, Request, ScoreRequest, Scores,
};

use crate::backend;
use crate::chat::ChatTemplate;
use crate::checkpoint::Checkpoint;
use crate::decoder::Decode;
use crate::error::{EngineError, NOT_FINITE};
use crate::generation::{Generator, turn};
use crate::pack::Pack;
use crate::settings::{Accelerator, Kernels, Settings, TemplateUse};

/// A trie larger than this goes on in another pass.
const MAX_BRANCH_ROWS: usize = 2048;

/// A loaded model.
#[derive(Clone)]
pub struct Engine {
    checkpoint: Arc<Checkpoint>,
    uses_template: bool,
    /// One pass at a time: each uses every core, and memory stays bounded.
    decoder: Arc<Mutex<Box<dyn Decode>>>,
    generator: Arc<Generator>,
}

impl Engine {
    pub fn load(checkpoint: Arc<Checkpoint>, settings: Settings) -> Result<Self, EngineError> {
        let decoder = Arc::new(Mutex::new(backend::load(&checkpoint, settings)?));
        let generator = Arc::new(Generator::start(checkpoint.clone(), decoder.clone())?);
        let uses_template = match settings.chat_template {
            TemplateUse::Auto => !checkpoint.has_vestigial_template(),
            chosen => chosen == TemplateUse::Always,
        };
        Ok(Self { checkpoint, uses_template, decoder, generator })
    }

    /// Whether this build and machine can run with `settings`.
    pub fn check(settings: Settings) -> Result<(), EngineError> {
        backend::device(settings).map(drop)
    }

    /// Where the arithmetic would be done.
    pub fn describe(settings: Settings) -> String {
        match (settings.accelerator, settings.kernels) {
            (Accelerator::Cpu, Kernels::Native) => {
                let bits = 32 * backend::native_lanes();
                format!("on {} threads with {bits}-bit vectors", rayon::current_num_threads())
            }
            (Accelerator::Cpu, kernels) => format!("on {kernels:?} kernels"),
            (accelerator, _) => format!("on {accelerator:?}"),
        }
    }

    fn chat(&self) -> Option<&ChatTemplate> {
        self.checkpoint.chat.as_ref().filter(|_| self.uses_template)
    }

    fn score_now(&self, request: &ScoreRequest) -> Result<Scores, ModelError> {
        let (prompt, continuations) = self.frame(request)?;
        let split = self.checkpoint.tokenise(&prompt, &continuations)?;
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
            return Err(ModelError::Unanswerable(NOT_FINITE.to_owned()));
        }
        Ok(scores)
    }

    fn frame(&self, request: &ScoreRequest) -> Result<(String, Vec<String>), ModelError> {
        let Some(chat) = self.chat().filter(|_| request.framing == Framing::Reply) else {
            return Ok(request.in_plain_text());
        };
        // An answer is scored straight after the prompt, where no reasoning can come first.
        let mut variables = request.extra.clone();
        variables.insert("enable_thinking".to_owned(), json!(false));
        let prompt = chat.prompt(request.messages().iter().map(turn).collect(), variables)?;
        let replies = request.continuations.iter().map(|reply| format!("{reply}{}", chat.end_mark));
        Ok((viva_model::past_reasoning(prompt), replies.collect()))
    }

    async fn off_thread<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T, ModelError> + Send + 'static,
    ) -> Result<T, ModelError> {
        let engine = self.clone();
        tokio::task::spawn_blocking(move || work(&engine)).await.unwrap_or_else(|error| {
            Err(ModelError::Unavailable(format!("the engine failed: {error}")))
        })
    }
}

#[async_trait]
impl Model for Engine {
    async fn generate(
        &self,
        request: &Request,
        listener: Option<Listener<'_>>,
    ) -> Result<Reply, ModelError> {
        let copy = request.clone();
        let submit = move |engine: &Self| engine.generator.submit(&copy, engine.chat());
        self.generator.collect(self.off_thread(submit).await?, request, listener).await
    }

    async fn score(&self, request: &ScoreRequest) -> Result<Scores, ModelError> {
        let request = request.clone();
        self.off_thread(move |engine| engine.score_now(&request)).await
    }
}
