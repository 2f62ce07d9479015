//! What an attempt is handed: its models, the image store, and whoever approves its steps.

use std::ops::Deref;
use std::path::Path;

use async_trait::async_trait;
use tokio_util::sync::CancellationToken;
use viva_model::{Listener, Model, ModelError, Reply, Request, ScoreRequest, Scores};
use viva_store::{Answer, ImageStore};

use crate::calls::{Call, ModelClient};

/// Turns a model's name into a model.
#[async_trait]
pub trait ModelLoader: Sync {
    async fn load(&self, name: &str) -> Result<ModelClient, ModelError>;
}

/// Whoever started the run.
#[async_trait]
pub trait Approver: Sync {
    fn notify(&self, _remark: &str) {}

    /// `None` if nobody is there to ask.
    async fn approves(&self, _question: &str) -> Option<bool> {
        None
    }
}

pub struct NoApprover;

impl Approver for NoApprover {}

/// What a real run has, and a dry one lacks.
pub(crate) struct RunServices<'a> {
    pub image_store: ImageStore,
    pub approver: &'a dyn Approver,
    pub stopping: &'a CancellationToken,
    /// `None` if the run was planned on another machine.
    pub folder: Option<&'a Path>,
}

/// Where an attempt's calls go: to its stage's models, or in a dry run to a count of tokens.
#[async_trait]
pub(crate) trait CallRouter: Sync {
    async fn call(
        &self,
        model: &str,
        role: &str,
        call: Call,
        listener: Option<Listener<'_>>,
    ) -> Result<Answer, ModelError>;
}

/// One attempt's view of its stage's models.
pub struct Models<'a> {
    pub(crate) router: &'a dyn CallRouter,
    pub(crate) services: Option<&'a RunServices<'a>>,
}

impl<'a> Models<'a> {
    /// In a dry run, where nothing but these models may be touched.
    pub fn is_dry_run(&self) -> bool {
        self.services.is_none()
    }

    /// Where a user's program starts. An item from another machine may start none.
    pub fn folder_for_programs(&self) -> Option<&'a Path> {
        self.services?.folder
    }

    /// Returns the name under which the store keeps it.
    pub fn keep_picture(&self, jpeg: &[u8]) -> Result<String, ModelError> {
        let Some(RunServices { image_store, .. }) = self.services else { return Ok(String::new()) };
        image_store.keep(jpeg).map_err(|error| {
            ModelError::Unavailable(format!("a picture cannot be stored: {error}. Free some space"))
        })
    }

    pub fn approver(&self) -> &'a dyn Approver {
        self.services.map_or(&NoApprover, |services| services.approver)
    }

    /// For long work that is no call of a model, so that the run can stop meanwhile.
    pub async fn unless_stopping<T>(&self, work: impl Future<Output = T>) -> Result<T, ModelError> {
        match self.services {
            Some(services) => services.stopping.run_until_cancelled(work).await,
            None => Some(work.await),
        }
        .ok_or(ModelError::Withdrawn)
    }

    /// The model of that name; its calls are counted under `role`. Within one attempt, equal
    /// requests get the same reply: vary the seed for a fresh one.
    pub fn get(&self, name: &'a str, role: &'a str) -> impl Model + use<'a> {
        ModelHandle { router: self.router, name, role }
    }
}

/// One model, in one role, behind a router that is borrowed or owned.
pub(crate) struct ModelHandle<'a, S> {
    pub router: S,
    pub name: &'a str,
    pub role: &'a str,
}

#[async_trait]
impl<S: Deref<Target: CallRouter> + Send + Sync> Model for ModelHandle<'_, S> {
    async fn generate(
        &self,
        request: &Request,
        listener: Option<Listener<'_>>,
    ) -> Result<Reply, ModelError> {
        let call = Call::Generate(request.clone());
        self.router.call(self.name, self.role, call, listener).await?.into_reply()
    }

    async fn score(&self, request: &ScoreRequest) -> Result<Scores, ModelError> {
        let call = Call::Score(request.clone());
        self.router.call(self.name, self.role, call, None).await?.into_scores()
    }
}

pub(crate) fn unplanned(name: &str) -> ModelError {
    ModelError::Unavailable(format!("{name} is not one of this stage's models"))
}
