//! A figure with its interval.

use serde::{Deserialize, Serialize};
use viva_stats::Estimate;

/// The dimension and the group of an overall figure.
pub const ALL: &str = "all";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Metric {
    pub name: String,
    pub subject: String,
    pub dimension: String,
    pub group: String,
    pub value: Option<f64>,
    pub low: Option<f64>,
    pub high: Option<f64>,
    pub n: u64,
    pub unscored: u64,
    /// The least and the greatest that `value` could be if the unscored items had scores.
    pub unscored_range: Option<[f64; 2]>,
    /// What guessing would give.
    pub chance: Option<f64>,
    pub better: Better,
    pub method: String,
    /// In an experiment, what was done to the items.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub condition: Option<String>,
    /// For the rate of a fault, where its interval lies against what is tolerated.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub finding: Option<Finding>,
    /// It repeats another, or cannot vary, so tables leave it out.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub redundant: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Finding {
    Convicted,
    Cleared,
    Unclear,
}

impl Metric {
    /// An overall figure of which more is better, with nothing unscored.
    pub fn new(
        name: &str,
        subject: &str,
        method: &str,
        estimate: Option<Estimate>,
        n: u64,
    ) -> Self {
        Self {
            name: name.to_owned(),
            subject: subject.to_owned(),
            dimension: ALL.to_owned(),
            group: ALL.to_owned(),
            value: estimate.map(|estimate| estimate.value),
            low: estimate.map(|estimate| estimate.low),
            high: estimate.map(|estimate| estimate.high),
            n,
            unscored: 0,
            unscored_range: None,
            chance: None,
            better: Better::Higher,
            method: method.to_owned(),
            condition: None,
            finding: None,
            redundant: false,
        }
    }

    pub fn within(self, dimension: &str, group: &str) -> Self {
        Self { dimension: dimension.to_owned(), group: group.to_owned(), ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Better {
    Higher,
    Lower,
}

/// A published figure shown beside a group for context. It is not a measurement of this run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reference {
    pub name: String,
    pub dimension: String,
    pub group: String,
    pub value: f64,
    /// Where it comes from, and how far it can be compared.
    pub note: String,
    /// The one metric beside which it stands, with that metric's condition.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metric: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub condition: Option<String>,
}

impl Reference {
    pub fn is_beside(&self, metric: &Metric) -> bool {
        (&self.dimension, &self.group, &self.condition)
            == (&metric.dimension, &metric.group, &metric.condition)
            && self.metric.as_ref().is_none_or(|name| *name == metric.name)
    }
}
