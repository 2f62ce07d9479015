//! The exam: each question's options, with others drawn from the bank, are ranked by the
//! probability that a model gives them.

mod demonstrations;
mod human_marks;
mod plan;
mod pool;
mod prompt;
mod settings;
mod summary;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use viva_model::{Framing, Model, ModelError, ScoreRequest};
use viva_run::{
    Attempt, Evaluation, Item, Models, Record, Records, Stage, StoreError, Summary, Unscored,
};
use viva_stats::Place;

pub use self::plan::{Material, PlanError};
use self::pool::Pool;
pub use self::prompt::Template;
use self::prompt::{Example, Prompts};
pub use self::settings::{Language, Layout, Scoring, Settings};
use crate::bank::Question;
use crate::taxonomy::Taxonomy;
use crate::wording::on_one_line;

#[derive(Serialize, Deserialize)]
pub struct Exam {
    settings: Settings,
    subjects: Vec<String>,
    /// In the seeded order in which they are asked, so that a stopped run is a fair sample.
    entries: Vec<Entry>,
    pool: Pool,
    demonstrations: Vec<Example>,
    prompts: Prompts,
    taxonomy: Taxonomy,
    has_xiezhi_categories: bool,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    /// The question's place in its bank.
    position: u32,
    question: Question,
    /// Indices into [`Exam::demonstrations`].
    demonstrations: Vec<u32>,
}

/// One question as one model gets it.
#[derive(Serialize, Deserialize)]
pub struct Task {
    subject: String,
    paper: Paper,
    demonstrations: Vec<Example>,
}

#[derive(Serialize, Deserialize)]
struct Paper {
    question: String,
    /// In the order shown.
    options: Vec<String>,
    answer: String,
    /// Where the question's own options stand in `options`.
    own_options: Vec<usize>,
    labels: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Outcome {
    #[serde(flatten)]
    paper: Paper,
    /// Parallel to the options.
    scores: Option<Vec<f64>>,
    rank: Option<f64>,
    /// The option with the highest score.
    top: Option<String>,
    prompt: String,
}

impl Outcome {
    /// Where the answer stands among the options at `rivals`, which may include it.
    fn place_among(&self, rivals: impl Iterator<Item = usize>) -> Option<Place> {
        let scores = self.scores.as_ref()?;
        let right = self.paper.options.iter().position(|option| *option == self.paper.answer)?;
        Some(Place::of(
            *scores.get(right)?,
            rivals.filter(|&rival| rival != right).filter_map(|rival| scores.get(rival).copied()),
        ))
    }

    fn place(&self) -> Option<Place> {
        self.place_among(0..self.paper.options.len())
    }
}

impl Exam {
    fn task(&self, subject: &str, entry: &Entry) -> Task {
        let Question { question, answer, labels, .. } = &entry.question;
        let (options, own_options) = self.pool.options_for(&entry.question, &self.settings);
        let demonstrations = entry
            .demonstrations
            .iter()
            .filter_map(|&index| self.demonstrations.get(index as usize));
        Task {
            subject: subject.to_owned(),
            paper: Paper {
                question: question.clone(),
                options,
                answer: on_one_line(answer).into_owned(),
                own_options,
                labels: labels.clone(),
            },
            demonstrations: demonstrations.cloned().collect(),
        }
    }

    fn prompt(&self, task: &Task) -> Result<String, minijinja::Error> {
        self.prompts.render(
            &task.paper.question,
            &task.paper.options,
            &task.demonstrations,
            &self.settings,
        )
    }
}

#[async_trait]
impl Evaluation for Exam {
    const KIND: &'static str = "exam";
    const VERSION: u32 = 1;
    const COLUMNS: &'static [&'static str] =
        &["question", "answer", "top", "rank", "labels", "options", "scores"];

    type Task = Task;
    type Outcome = Outcome;

    fn measurements(&self) -> u64 {
        (self.entries.len() * self.subjects.len()) as u64
    }

    /// Each model has a stage of its own, so that only one is in memory at a time.
    fn plan(
        &self,
        number: usize,
        _: Records<'_, Outcome>,
    ) -> Result<Option<Stage<'_, Task>>, StoreError> {
        Ok(self.subjects.get(number).map(|subject| Stage {
            title: subject.clone(),
            models: vec![subject.clone()],
            measures: true,
            len: self.entries.len() as u64,
            items: Box::new(self.entries.iter().map(move |entry| Item {
                id: entry.question.id.clone(),
                subject: subject.clone(),
                position: entry.position,
                task: self.task(subject, entry),
            })),
        }))
    }

    async fn attempt(
        &self,
        task: Task,
        models: &Models<'_>,
    ) -> Result<Attempt<Outcome>, ModelError> {
        let prompt = self.prompt(&task);
        let mut outcome = Outcome {
            paper: task.paper,
            scores: None,
            rank: None,
            top: None,
            prompt: String::new(),
        };
        let request = match prompt {
            Ok(prompt) => ScoreRequest {
                prompt,
                continuations: outcome.paper.options.clone(),
                framing: Framing::Reply,
            },
            Err(error) => {
                return Ok(Attempt {
                    outcome,
                    unscored: Some(Unscored {
                        reason: "template".to_owned(),
                        detail: error.to_string(),
                    }),
                });
            }
        };
        let reply = match models.get(&task.subject, "subject")?.score(&request).await {
            Ok(reply) => reply,
            Err(error) => {
                return Ok(Attempt {
                    outcome: Outcome { prompt: request.prompt, ..outcome },
                    unscored: Some(error.try_into()?),
                });
            }
        };
        let scores: Vec<f64> = reply
            .continuations
            .iter()
            .map(|likelihood| self.settings.score.of(likelihood))
            .collect();
        let best = scores
            .iter()
            .zip(&outcome.paper.options)
            .max_by(|left, right| left.0.total_cmp(right.0));
        outcome.top = best.map(|(_, option)| option.clone());
        outcome.scores = Some(scores);
        outcome.rank = outcome.place().map(Place::rank);
        outcome.prompt = reply.prompt;
        Ok(Attempt { outcome, unscored: None })
    }

    fn summarise(&self, records: impl Iterator<Item = Record<Outcome>>) -> Summary {
        summary::summarise(self, records)
    }
}
