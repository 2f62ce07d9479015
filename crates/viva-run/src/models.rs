//! The models that an attempt is handed.

use std::ops::Deref;

use async_trait::async_trait;
use viva_model::{Listener, Model, ModelError, Reply, Request, ScoreRequest, Scores};

use crate::calls::{Answer, Call, Seat};

/// Turns a model's name into a model.
#[async_trait]
pub trait Roster: Sync {
    async fn load(&self, name: &str) -> Result<Seat, ModelError>;
}

/// Where an attempt's calls go: to its stage's models, or in a dry run to a ruler.
#[async_trait]
pub(crate) trait Switchboard: Sync {
    async fn call(
        &self,
        model: &str,
        role: &str,
        call: Call,
        listener: Option<Listener<'_>>,
    ) -> Result<Answer, ModelError>;

    fn is_rehearsal(&self) -> bool {
        false
    }
}

/// One attempt's view of its stage's models.
pub struct Models<'a>(pub(crate) &'a dyn Switchboard);

impl<'a> Models<'a> {
    /// In a dry run, where nothing but these models may be touched.
    pub fn is_rehearsal(&self) -> bool {
        self.0.is_rehearsal()
    }

    /// The model of that name; its calls are counted under `role`. Within one attempt, equal
    /// requests get the same reply: vary the seed for a fresh one.
    pub fn get(&self, name: &'a str, role: &'a str) -> impl Model + use<'a> {
        Line { switchboard: self.0, name, role }
    }
}

/// One model, in one role, behind a switchboard that is borrowed or owned.
pub(crate) struct Line<'a, S> {
    pub switchboard: S,
    pub name: &'a str,
    pub role: &'a str,
}

#[async_trait]
impl<S: Deref<Target: Switchboard> + Send + Sync> Model for Line<'_, S> {
    async fn generate(
        &self,
        request: &Request,
        listener: Option<Listener<'_>>,
    ) -> Result<Reply, ModelError> {
        let call = Call::Generate(request.clone());
        self.switchboard.call(self.name, self.role, call, listener).await?.into_reply()
    }

    async fn score(&self, request: &ScoreRequest) -> Result<Scores, ModelError> {
        let call = Call::Score(request.clone());
        self.switchboard.call(self.name, self.role, call, None).await?.into_scores()
    }
}

pub(crate) fn unplanned(name: &str) -> ModelError {
    ModelError::Unavailable(format!("{name} is not one of this stage's models"))
}
