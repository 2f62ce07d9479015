//! A model of the user's own.

use std::sync::Arc;

use async_trait::async_trait;
use viva_custom::{Cause, off_thread};
use viva_launch::UserModel;
use viva_model::{FaultKind, Likelihood, Listener, ModelError, Reply, ScoreRequest, Scores};

/// A model in your own code. Several threads call it at once, up to the run's `concurrency`.
///
/// After an error it is asked again, `retries` times. Then its item is unscored, and the run ends
/// as one that can be resumed.
pub trait Model: Send + Sync + 'static {
    /// Writes the next reply.
    fn reply(&self, request: &Request) -> Result<String, Cause>;

    /// Whether [`Model::score`] works. If so, an exam ranks options by it; if not, it asks for a
    /// ranking in words.
    fn can_score(&self) -> bool {
        false
    }

    /// How likely each continuation is to follow the prompt, in their order. Both are plain text.
    fn score(&self, prompt: &str, continuations: &[String]) -> Result<Vec<Score>, Cause> {
        let _ = (prompt, continuations);
        Err("this model cannot score. Implement Model::score".into())
    }
}

/// What a model is asked.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Request {
    /// The conversation so far. The last is to be answered.
    pub messages: Vec<Message>,
    /// The longest that the reply may be.
    pub max_tokens: u32,
    /// 0 asks for the likeliest reply.
    pub temperature: f64,
    /// For a reply that is sampled.
    pub seed: u32,
}

/// One turn of a conversation.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Message {
    /// `system`, `user` or `assistant`.
    pub role: &'static str,
    /// What was said.
    pub text: String,
}

/// How likely a continuation is.
#[derive(Clone, Copy, Debug)]
pub struct Score(Likelihood);

impl Score {
    /// The sum of the natural log-probabilities of its tokens, and their number.
    pub fn new(logprob: f64, tokens: usize) -> Self {
        Self(Likelihood { logprob, tokens })
    }
}

pub(super) fn user_model(model: impl Model) -> UserModel {
    UserModel { can_score: model.can_score(), model: Arc::new(Adapter(Arc::new(model))) }
}

struct Adapter(Arc<dyn Model>);

fn failed(cause: Cause) -> ModelError {
    ModelError::transient(FaultKind::Failed, cause.to_string())
}

#[async_trait]
impl viva_model::Model for Adapter {
    async fn generate(
        &self,
        request: &viva_model::Request,
        _: Option<Listener<'_>>,
    ) -> Result<Reply, ModelError> {
        let message = |message: &viva_model::Message| Message {
            role: message.role(),
            text: message.text().to_owned(),
        };
        let viva_model::Sampling { max_tokens, temperature, seed, .. } = request.sampling;
        let request = Request {
            messages: request.messages.iter().map(message).collect(),
            max_tokens,
            temperature,
            seed,
        };
        let model = self.0.clone();
        off_thread(move || model.reply(&request))
            .await?
            .map(|text| viva_model::Transcript::of_text(&text))
            .map_err(failed)
    }

    async fn score(&self, request: &ScoreRequest) -> Result<Scores, ModelError> {
        let ((prompt, continuations), model) = (request.in_plain_text(), self.0.clone());
        let (prompt, scores) = off_thread(move || {
            let scores = model.score(&prompt, &continuations);
            (prompt, scores)
        })
        .await?;
        let continuations =
            Vec::from_iter(scores.map_err(failed)?.into_iter().map(|score| score.0));
        let is_sound = |score: &Likelihood| score.logprob.is_finite() && score.tokens > 0;
        if continuations.len() != request.continuations.len() || !continuations.iter().all(is_sound)
        {
            return Err(ModelError::Misconfigured(
                "Model::score gave scores that cannot be used. Give one for each continuation, finite and of at least one token".to_owned(),
            ));
        }
        Ok(Scores { prompt, continuations, input_tokens: 0, work: None })
    }
}
