//! The exam: each question's options, as written or with others drawn from the bank, are ranked by
//! the probability that a model gives them, or by the model itself.

mod attempt;
mod demonstrations;
mod evaluation;
mod health;
mod human_baselines;
mod plan;
mod pool;
mod prompt;

mod settings;
mod summary;
mod view;
mod widening;

use serde::{Deserialize, Serialize, Serializer};
use serde_json::json;
use viva_bank::wording::on_one_line;
use viva_bank::{Question, Taxonomy};
use viva_model::Finish;
use viva_run::stages_by_model;
use viva_stats::Place;

pub use self::health::Unanimous;
pub use self::plan::{Material, PlanError};
use self::pool::Pool;
use self::prompt::{Example, PromptFields, Prompts};
use self::settings::Headline;
pub use self::settings::{Layout, Method, Options, Scoring, Settings, Subject};

#[derive(Serialize, Deserialize)]
pub struct Exam {
    settings: Settings,
    subjects: Vec<Subject>,
    /// In the seeded order in which they are asked, so that a stopped run is a fair sample.
    entries: Vec<Entry>,
    pool: Pool,
    demonstrations: Vec<Example>,
    prompts: Prompts,
    taxonomy: Taxonomy,
    /// The questions are Xiezhi's, so people's marks are shown beside its categories.
    #[serde(alias = "has_xiezhi_categories")]
    is_xiezhi: bool,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    /// The question's place in its bank.
    position: u32,
    question: Question,
    /// Indices into [`Exam::demonstrations`].
    demonstrations: Vec<u32>,
    /// Further options, or another order, could change which is right.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    keeps_its_options: bool,
}

/// One question as one model gets it.
#[derive(Serialize, Deserialize)]
pub struct Task {
    id: String,
    subject: String,
    method: Method,
    /// From 0.
    repeat: u32,
    shown: ShownQuestion,
    demonstrations: Vec<Example>,
}

#[derive(Default, Serialize, Deserialize)]
struct ShownQuestion {
    question: String,
    /// In the order shown.
    options: Vec<String>,
    answer: String,
    /// Where the question's own options stand in `options`.
    own_options: Vec<usize>,
    labels: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    release: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Outcome {
    #[serde(flatten)]
    shown: ShownQuestion,
    /// Parallel to the options.
    scores: Option<Vec<f64>>,
    #[serde(flatten)]
    rank: Rank,
    /// The option with the highest score.
    top: Option<String>,
    prompt: String,
    method: Method,
    /// From 1.
    repeat: u32,
    /// Says which measures it has.
    #[serde(default)]
    headline: Headline,
    #[serde(flatten)]
    said: Option<RankingReply>,
}

/// Of the right option; `None` if unscored. It is written out with `correct` beside it.
#[derive(Clone, Copy, Default, Deserialize)]
struct Rank {
    rank: Option<f64>,
}

impl Rank {
    /// A tie for first place is no answer.
    fn is_correct(self) -> Option<bool> {
        self.rank.map(|rank| rank == 1.0)
    }
}

impl Serialize for Rank {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        json!({"rank": self.rank, "correct": self.is_correct()}).serialize(serializer)
    }
}

impl Outcome {
    /// Where the answer stands among the options at `rivals`, which may include it.
    fn place_among(&self, rivals: impl Iterator<Item = usize>) -> Option<Place> {
        let scores = self.scores.as_ref()?;
        let right = self.shown.options.iter().position(|option| *option == self.shown.answer)?;
        Some(Place::of(
            *scores.get(right)?,
            rivals.filter(|&rival| rival != right).filter_map(|rival| scores.get(rival).copied()),
        ))
    }

    fn place(&self) -> Option<Place> {
        self.place_among(0..self.shown.options.len())
    }
}

impl Exam {
    fn stages(&self) -> impl Iterator<Item = Vec<&Subject>> {
        stages_by_model(&self.subjects, |subject| subject.shares_stage)
            .into_iter()
            .filter(|stage| !stage.is_empty())
    }

    fn repeats(&self, subject: &Subject) -> u32 {
        if subject.method == Method::Instruction { self.settings.repeats } else { 1 }
    }

    /// How many options the question should have, if it is not asked as written.
    fn widened_to(&self, entry: &Entry) -> Option<usize> {
        match self.settings.options {
            Options::Widened(count) if !entry.keeps_its_options => Some(count),
            _ => None,
        }
    }

    fn options_for(&self, entry: &Entry) -> (Vec<String>, Vec<usize>) {
        self.pool.options_for(&entry.question, self.widened_to(entry), self.settings.seed)
    }

    /// As many as [`Self::options_for`] gives, or a few more where the pool is small.
    fn option_count(&self, entry: &Entry) -> usize {
        self.widened_to(entry).unwrap_or(0).min(self.pool.len()).max(entry.question.options.len())
    }

    fn task(&self, subject: &Subject, entry: &Entry, repeat: u32) -> Task {
        let Question { id, question, answer, labels, origin, .. } = &entry.question;
        let (options, own_options) = self.options_for(entry);
        let demonstrations = entry
            .demonstrations
            .iter()
            .filter_map(|&index| self.demonstrations.get(index as usize));
        Task {
            id: id.clone(),
            subject: subject.name.clone(),
            method: subject.method,
            repeat,
            shown: ShownQuestion {
                question: question.clone(),
                options,
                answer: on_one_line(answer).into_owned(),
                own_options,
                labels: labels.clone(),
                release: origin.as_ref().map(|origin| origin.release.clone()),
            },
            demonstrations: demonstrations.cloned().collect(),
        }
    }

    fn prompt(&self, task: &Task, is_again: bool) -> Result<String, minijinja::Error> {
        let Task { shown: ShownQuestion { question, options, .. }, demonstrations, method, .. } =
            task;
        let sheet = PromptFields { question, options, demonstrations, method: *method, is_again };
        self.prompts.render(&sheet, &self.settings)
    }
}

/// What a model said when it was asked to rank.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct RankingReply {
    pub reply: String,
    pub finish: Finish,
    /// No reply held a ranking, so all options tie.
    pub unreadable: bool,
    pub cut_short: bool,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reasoning: String,
    /// The reply after which it was asked again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_reply: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub context: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub served_by: Option<String>,
}

impl RankingReply {
    pub fn is_refusal(&self) -> bool {
        matches!(self.finish, Finish::Refusal | Finish::Filtered)
    }
}
