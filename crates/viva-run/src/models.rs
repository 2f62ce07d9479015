//! The models that an attempt is handed, and what it uses of them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use viva_model::{Model, ModelError, ScoreRequest, Scores};

/// Turns a model's name into a model.
#[async_trait]
pub trait Roster: Sync {
    async fn load(&self, name: &str) -> Result<Arc<dyn Model>, ModelError>;
}

pub(crate) type Loaded = HashMap<String, Arc<dyn Model>>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    pub model: String,
    pub role: String,
    pub calls: u64,
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// `None` where the price is unknown.
    pub cost_usd: Option<f64>,
}

impl Usage {
    /// Adds this to the total for its model and role.
    pub(crate) fn add_to(self, totals: &mut Vec<Self>) {
        match totals.iter_mut().find(|total| total.model == self.model && total.role == self.role) {
            Some(total) => {
                total.calls += self.calls;
                total.input_tokens += self.input_tokens;
                total.output_tokens += self.output_tokens;
                total.cost_usd =
                    total.cost_usd.zip(self.cost_usd).map(|(so_far, more)| so_far + more);
            }
            None => totals.push(self),
        }
    }
}

/// One attempt's view of its stage's models.
pub struct Models<'a> {
    loaded: &'a Loaded,
    usage: Mutex<Vec<Usage>>,
}

impl<'a> Models<'a> {
    pub(crate) fn new(loaded: &'a Loaded) -> Self {
        Self { loaded, usage: Mutex::default() }
    }

    /// The model of that name; its calls are counted under `role`.
    pub fn get(&'a self, name: &'a str, role: &'a str) -> Result<impl Model + 'a, ModelError> {
        let unplanned =
            || ModelError::Unavailable(format!("{name} is not one of this stage's models"));
        Ok(Metered {
            model: self.loaded.get(name).ok_or_else(unplanned)?.as_ref(),
            name,
            role,
            usage: &self.usage,
        })
    }

    pub(crate) fn into_usage(self) -> Vec<Usage> {
        self.usage.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}

struct Metered<'a> {
    model: &'a dyn Model,
    name: &'a str,
    role: &'a str,
    usage: &'a Mutex<Vec<Usage>>,
}

#[async_trait]
impl Model for Metered<'_> {
    async fn score(&self, request: &ScoreRequest) -> Result<Scores, ModelError> {
        let scores = self.model.score(request).await?;
        let usage = Usage {
            model: self.name.to_owned(),
            role: self.role.to_owned(),
            calls: 1,
            input_tokens: scores.input_tokens,
            output_tokens: 0,
            cost_usd: None,
        };
        usage.add_to(&mut self.usage.lock().unwrap_or_else(PoisonError::into_inner));
        Ok(scores)
    }
}
