//! What a comparison needs of a run, and no more: each item's question and values. It is small
//! enough to commit, and once imported it is a run like any other, of the kind "baseline".

mod file;

use async_trait::async_trait;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use viva_model::ModelError;
use viva_run::{
    Attempt, Evaluation, Group, ItemScores, Measure, Metric, Models, Rival, Stage, Summary, View,
};
use viva_store::{Provenance, Record, Records, StoreError, Usage};

pub use self::file::{BaselineError, BaselineFile, Imported, write_baseline};

/// Where an imported baseline keeps the `baseline` setting of the run that it was made from.
pub(crate) const BASELINE_MODEL: &str = "baseline_model";

#[derive(Serialize, Deserialize)]
pub struct Baseline {
    /// Its name in a suite.
    evaluation: Option<String>,
    kind: String,
    run: String,
    created: Timestamp,
    items: u64,
    provenance: Provenance,
    measures: Vec<Measure>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    headline: Option<String>,
    /// For each list of labels that an item has.
    groups: Vec<(Vec<String>, Vec<Group>)>,
    /// The overall ones, as the run gave them.
    metrics: Vec<Metric>,
    usage: Vec<Usage>,
}

#[derive(Serialize, Deserialize)]
pub struct Mark {
    question: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    expected: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    labels: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    options: Option<u32>,
    values: Vec<Option<f64>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    rival: Option<(String, Vec<Option<f64>>)>,
}

impl Mark {
    fn of<E: Evaluation>(outcome: &E::Outcome) -> Self {
        let item_scores = E::item_scores(outcome);
        let known = |values: Vec<f64>| {
            values.into_iter().map(|value| Some(value).filter(|value| !value.is_nan())).collect()
        };
        Self {
            question: item_scores.question.to_owned(),
            expected: item_scores.expected.to_owned(),
            labels: item_scores.labels.to_vec(),
            options: E::options_digest(outcome),
            values: known(item_scores.values),
            rival: item_scores.rival.map(|rival| (rival.subject.to_owned(), known(rival.values))),
        }
    }
}

#[async_trait]
impl Evaluation for Baseline {
    const KIND: &'static str = "baseline";
    const VERSION: u32 = 1;
    const COLUMNS: &'static [&'static str] = &["question", "expected", "labels", "values"];

    type Task = ();
    type Outcome = Mark;

    fn measurements(&self) -> u64 {
        self.items
    }

    fn plan(&self, _: usize, _: Records<'_, Mark>) -> Result<Option<Stage<'_, ()>>, StoreError> {
        Ok(None)
    }

    async fn attempt(&self, (): (), _: &Models<'_>) -> Result<Attempt<Mark>, ModelError> {
        Err(ModelError::Misconfigured("a baseline asks no model. Import it again".to_owned()))
    }

    fn summarise(&self, records: impl Iterator<Item = Record<Mark>>) -> Summary {
        // They are counted as they are read.
        records.for_each(drop);
        Summary { metrics: self.metrics.clone(), ..Summary::default() }
    }

    fn recorded_usage(&self) -> Vec<Usage> {
        self.usage.clone()
    }

    fn measures(&self) -> Vec<Measure> {
        self.measures.clone()
    }

    fn headline(&self) -> Option<&str> {
        self.headline.as_deref()
    }

    fn options_digest(mark: &Mark) -> Option<u32> {
        mark.options
    }

    fn groups(&self, labels: &[String]) -> Vec<Group> {
        let found = self.groups.iter().find(|(own, _)| own == labels);
        found.map(|(_, groups)| groups.clone()).unwrap_or_default()
    }

    fn item_scores(mark: &Mark) -> ItemScores<'_> {
        let all =
            |values: &[Option<f64>]| values.iter().map(|value| value.unwrap_or(f64::NAN)).collect();
        ItemScores {
            question: &mark.question,
            expected: &mark.expected,
            keywords: Vec::new(),
            labels: &mark.labels,
            values: all(&mark.values),
            rival: mark
                .rival
                .as_ref()
                .map(|(subject, values)| Rival { subject, values: all(values) }),
        }
    }

    fn view(Mark { question, expected, labels, .. }: Mark) -> View {
        let expected = Some(expected).filter(|expected| !expected.is_empty());
        View { question, labels, expected, ..View::default() }
    }
}
