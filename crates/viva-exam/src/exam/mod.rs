//! The exam: each question's options, as written or with others drawn from the bank, are ranked by
//! the probability that a model gives them, or by the model itself.

mod attempt;
mod demonstrations;
mod health;
mod human_baselines;
mod plan;
mod pool;
mod prompt;

mod settings;
mod summary;
mod view;
mod widening;

use async_trait::async_trait;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::json;
use viva_bank::wording::on_one_line;
use viva_bank::{Question, Taxonomy};
use viva_model::ModelError;
use viva_run::{
    Attempt, Evaluation, Exchange, Group, Item, ItemScores, Measure, Models, Stage, Summary, View,
    stages_by_model,
};
use viva_stats::Place;
use viva_store::{Record, Records, StoreError};

use self::attempt::RankingReply;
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
    paper: ShownQuestion,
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
    paper: ShownQuestion,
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
            paper: ShownQuestion {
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
        let Task { paper: ShownQuestion { question, options, .. }, demonstrations, method, .. } =
            task;
        let sheet = PromptFields { question, options, demonstrations, method: *method, is_again };
        self.prompts.render(&sheet, &self.settings)
    }
}

#[async_trait]
impl Evaluation for Exam {
    const KIND: &'static str = "exam";
    const VERSION: u32 = 3;
    const BUDGETS_IN_ROUNDS: bool = false;
    const COLUMNS: &'static [&'static str] = &[
        "question", "answer", "top", "rank", "labels", "options", "scores", "method", "repeat",
        "reply", "correct",
    ];

    type Task = Task;
    type Outcome = Outcome;

    fn measurements(&self) -> u64 {
        self.entries.len() as u64
            * self.subjects.iter().map(|subject| u64::from(self.repeats(subject))).sum::<u64>()
    }

    fn plan(
        &self,
        number: usize,
        _: Records<'_, Outcome>,
    ) -> Result<Option<Stage<'_, Task>>, StoreError> {
        let Some(subjects) = self.stages().nth(number) else { return Ok(None) };
        let models = Vec::from_iter(subjects.iter().map(|subject| subject.name.clone()));
        // Each question has a block of positions, with a place for each repeat of each subject.
        let block = subjects.len() as u32 * self.settings.repeats;
        let places = subjects.into_iter().zip(0..).flat_map(|(subject, index)| {
            let first = index * self.settings.repeats;
            (0..self.repeats(subject)).map(move |repeat| (subject, repeat, first + repeat))
        });
        let places = Vec::from_iter(places);
        let len = (self.entries.len() * places.len()) as u64;
        let items = self.entries.iter().flat_map(move |entry| {
            places.clone().into_iter().map(move |(subject, repeat, place)| Item {
                id: entry.question.id.clone(),
                subject: subject.name.clone(),
                position: entry.position * block + place,
                task: self.task(subject, entry, repeat),
            })
        });
        Ok(Some(Stage {
            title: models.join(", "),
            models,
            measures: true,
            len,
            items: Box::new(items),
        }))
    }

    async fn attempt(
        &self,
        task: Task,
        models: &Models<'_>,
    ) -> Result<Attempt<Outcome>, ModelError> {
        let subject = task.subject.clone();
        self.put(task, &models.get(&subject, viva_store::SUBJECT)).await
    }

    fn summarise(&self, records: impl Iterator<Item = Record<Outcome>>) -> Summary {
        summary::summarise(self, records)
    }

    fn measures(&self) -> Vec<Measure> {
        summary::measures(self)
    }

    fn other_metrics(&self) -> Vec<&str> {
        vec![health::RELEASE_GAP]
    }

    fn chance(&self, metric: &str, group: Option<&str>) -> Option<f64> {
        summary::chance(self, metric, group)
    }

    fn options_digest(Outcome { paper, .. }: &Outcome) -> Option<u32> {
        let own = paper.own_options.iter().filter_map(|&index| paper.options.get(index));
        // A sum, so that their order does not matter.
        Some(own.fold(0, |sum, option| {
            sum.wrapping_add(viva_bank::terms::hash(option.as_bytes()) as u32)
        }))
    }

    fn groups(&self, labels: &[String]) -> Vec<Group> {
        let described = |group: viva_bank::Group| Group {
            parent: self
                .taxonomy
                .parent(&group)
                .map(|parent| (parent.dimension.to_string(), parent.name)),
            dimension: group.dimension.to_string(),
            name: group.name,
        };
        self.taxonomy.groups(labels).into_iter().map(described).collect()
    }

    fn item_scores(outcome: &Outcome) -> ItemScores<'_> {
        let ShownQuestion { question, answer, labels, .. } = &outcome.paper;
        let reply = outcome.said.as_ref().map(|said| &said.reply);
        let keywords = [outcome.top.as_ref(), reply].into_iter().flatten();
        ItemScores {
            question,
            expected: answer,
            keywords: keywords.map(String::as_str).collect(),
            labels,
            values: summary::values(outcome),
            rival: None,
        }
    }

    fn view(outcome: Outcome) -> View {
        view::of(outcome)
    }

    fn exchanges(Outcome { prompt, said, .. }: Outcome) -> Vec<Exchange> {
        Vec::from_iter(said.map(|said| Exchange { prompt, answer: said.reply }))
    }
}
