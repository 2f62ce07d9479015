//! What a run gives back.

use std::fmt;

use viva_launch::Failure;
use viva_run::{ALL, Stop};

/// The figures of a finished run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// Its id, for `viva show`, `viva compare` and `viva export`.
    pub run: String,
    /// How many items have a score.
    pub scored: u64,
    /// How many have none, and are left out of the figures.
    pub unscored: u64,
    /// For each model, overall and by group.
    pub metrics: Vec<Metric>,
    /// What a reader of the figures should know.
    pub warnings: Vec<String>,
    json: String,
}

/// One figure.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Metric {
    /// Such as `mrr`.
    pub name: String,
    /// The model.
    pub subject: String,
    /// `all`, or what its group is a slice of.
    pub dimension: String,
    /// `all`, or a slice of the items.
    pub group: String,
    /// `None` if nothing was scored.
    pub value: Option<f64>,
    /// The ends of its 95% interval.
    pub interval: Option<(f64, f64)>,
    /// How many items it rests on.
    pub n: u64,
}

impl Report {
    pub(super) fn of(report: &viva_report::Report) -> Self {
        let metric = |metric: &viva_run::Metric| {
            let viva_run::Metric { name, subject, dimension, group, value, low, high, n, .. } =
                metric.clone();
            Metric { name, subject, dimension, group, value, interval: low.zip(high), n }
        };
        Self {
            run: report.run.clone(),
            scored: report.counts.scored,
            unscored: report.counts.unscored,
            metrics: report.metrics.iter().map(metric).collect(),
            warnings: report.warnings.clone(),
            json: serde_json::json!(report).to_string(),
        }
    }

    /// A model's overall figure.
    pub fn metric(&self, name: &str, model: &str) -> Option<&Metric> {
        self.metrics.iter().find(|metric| {
            (&*metric.name, &*metric.subject, &*metric.dimension) == (name, model, ALL)
        })
    }

    /// The whole report, as `viva show --json` gives it.
    pub fn json(&self) -> &str {
        &self.json
    }
}

/// Why a run did not begin, did not finish, or scored nothing.
#[derive(Clone, Debug)]
pub struct Error {
    message: String,
    stopped_run: Option<String>,
}

impl Error {
    pub(super) fn refused(failure: Failure) -> Self {
        Self { message: failure.messages().join("\n"), stopped_run: None }
    }

    pub(super) fn stopped(run: String, stop: &Stop) -> Self {
        Self {
            message: format!("{stop}. Viva::resume goes on with run {run}"),
            stopped_run: Some(run),
        }
    }

    pub(super) fn failed(report: &viva_report::Report) -> Self {
        Self {
            message: format!("run {}: {}", report.run, report.errors.join("; ")),
            stopped_run: None,
        }
    }

    /// The run to give to [`Viva::resume`](crate::Viva::resume), if one stopped early.
    pub fn stopped_run(&self) -> Option<&str> {
        self.stopped_run.as_deref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
