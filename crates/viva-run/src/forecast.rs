//! A dry run: some items are attempted against a model that only measures what it is sent.

use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use serde::Serialize;
use viva_model::{Likelihood, Model, ModelError, ScoreRequest, Scores, is_chinese};

use crate::evaluation::Evaluation;
use crate::models::{Loaded, Models, Usage};
use crate::runner::Stop;
use crate::store::Records;

const SAMPLED_ITEMS: usize = 200;

#[derive(Serialize)]
pub struct Forecast {
    /// Tokens are estimated from the length of the text, without the model's tokenizer.
    pub usage: Vec<Usage>,
    pub first_prompt: Option<String>,
}

pub async fn forecast<E: Evaluation>(evaluation: &E) -> Result<Forecast, Stop> {
    let ruler = Arc::new(Ruler::default());
    let mut usage = Vec::new();
    let mut number = 0;
    while let Some(stage) = evaluation.plan(number, Records::none())? {
        let loaded: Loaded = stage
            .models
            .iter()
            .map(|name| (name.clone(), ruler.clone() as Arc<dyn Model>))
            .collect();
        let models = Models::new(&loaded);
        let mut sampled = 0;
        for item in stage.items.take(SAMPLED_ITEMS) {
            evaluation.attempt(item.task, &models).await?;
            sampled += 1;
        }
        for sample in models.into_usage() {
            let scaled = |count: u64| count * stage.len / sampled;
            Usage {
                calls: scaled(sample.calls),
                input_tokens: scaled(sample.input_tokens),
                ..sample
            }
            .add_to(&mut usage);
        }
        number += 1;
    }
    Ok(Forecast { usage, first_prompt: ruler.first_prompt.get().cloned() })
}

#[derive(Default)]
struct Ruler {
    first_prompt: OnceLock<String>,
}

#[async_trait]
impl Model for Ruler {
    async fn score(&self, request: &ScoreRequest) -> Result<Scores, ModelError> {
        self.first_prompt.get_or_init(|| request.prompt.clone());
        let characters =
            request.continuations.iter().chain([&request.prompt]).flat_map(|text| text.chars());
        let quarters: u64 =
            characters.map(|character| if is_chinese(character) { 4 } else { 1 }).sum();
        Ok(Scores {
            prompt: request.prompt.clone(),
            continuations: vec![
                Likelihood { logprob: 0.0, tokens: 1 };
                request.continuations.len()
            ],
            input_tokens: quarters.div_ceil(4),
        })
    }
}
