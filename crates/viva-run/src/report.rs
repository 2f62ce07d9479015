//! The one shape in which every evaluation gives its figures.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use viva_stats::Estimate;

use crate::evaluation::{Evaluation, Record, Summary};
use crate::standings::{HeadlineScores, Standings};
use crate::store::{Provenance, Run, Store, StoreError};
use crate::usage::Usage;

pub const REPORT_VERSION: u32 = 1;
/// The setting in which a run keeps a headline that the user chose.
pub const HEADLINE: &str = "headline";
/// The dimension and the group of an overall figure.
pub const ALL: &str = "all";

#[derive(Debug, Serialize, Deserialize)]
pub struct Report {
    pub version: u32,
    pub run: String,
    pub name: Option<String>,
    pub tags: Vec<String>,
    pub kind: String,
    pub status: Status,
    pub counts: Counts,
    /// The metric by which its subjects are ranked and compared.
    pub headline: Option<String>,
    pub conclusions: Vec<String>,
    pub metrics: Vec<Metric>,
    pub references: Vec<Reference>,
    /// For runs of several models.
    pub standings: Vec<Standings>,
    pub usage: Vec<Usage>,
    pub warnings: Vec<String>,
    /// Why the run counts as failed although it is complete.
    pub errors: Vec<String>,
    /// Why no gate can pass on its figures. They are among the warnings too.
    pub gate_blockers: Vec<String>,
    pub provenance: Provenance,
}

/// The report of a command that works figures out and stores no run.
#[derive(Serialize)]
pub struct Findings {
    version: u32,
    run: (),
    kind: &'static str,
    status: Status,
    pub counts: Counts,
    pub metrics: Vec<Metric>,
    usage: [(); 0],
    pub warnings: Vec<String>,
    pub provenance: Provenance,
}

impl Findings {
    pub fn new(
        kind: &'static str,
        counts: Counts,
        summary: Summary,
        provenance: Provenance,
    ) -> Self {
        let (version, status) = (REPORT_VERSION, Status::Complete);
        let Summary { metrics, warnings, .. } = summary;
        Self { version, run: (), kind, status, counts, metrics, usage: [], warnings, provenance }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Running,
    Stopped,
    Complete,
}

impl std::fmt::Display for Status {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(match self {
            Self::Running => "running",
            Self::Stopped => "stopped",
            Self::Complete => "complete",
        })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Counts {
    pub items: u64,
    pub scored: u64,
    pub unscored: u64,
    /// Input rows that were refused.
    pub rejected: u64,
}

impl std::ops::AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.items += other.items;
        self.scored += other.scored;
        self.unscored += other.unscored;
        self.rejected += other.rejected;
    }
}

impl std::fmt::Display for Counts {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            formatter,
            "{} of {} items scored, {} unscored",
            self.scored, self.items, self.unscored
        )?;
        if self.rejected > 0 {
            write!(formatter, "; input rows rejected: {}", self.rejected)?;
        }
        Ok(())
    }
}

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

pub fn report<E: Evaluation>(
    store: &Store,
    run: &Run,
    evaluation: &E,
) -> Result<Report, StoreError> {
    report_with(store, run, evaluation, |_| {})
}

/// Hands each final measurement to `visit` on the way.
pub(crate) fn report_with<E: Evaluation>(
    store: &Store,
    run: &Run,
    evaluation: &E,
    mut visit: impl FnMut(&Record<E::Outcome>),
) -> Result<Report, StoreError> {
    // One model may be several subjects, under several conditions.
    let is_alone =
        |subject: &str| matches!(&run.provenance.models[..], [only] if only["name"] == subject);
    let measures = evaluation.measures();
    let chosen = run.provenance.settings[HEADLINE].as_str().or(evaluation.headline());
    let headline = measures.iter().position(|measure| Some(&*measure.name) == chosen).unwrap_or(0);
    let (mut field, mut scored_subjects) = (HeadlineScores::default(), BTreeSet::new());
    let mut counts = Counts { items: run.items, rejected: run.rejected, ..Counts::default() };
    let mut unscored = BTreeMap::new();
    let mut failure = None;
    // Asked first, so that a run which finishes meanwhile is not called complete on part of it.
    let status = store.status(&run.id)?;
    let records = store
        .records::<E::Outcome>(&run.id)
        .map_while(|record| record.map_err(|error| failure = Some(error)).ok());
    let summary = evaluation.summarise(records.inspect(|record| {
        if record.is_measurement {
            visit(record);
        }
        if record.is_measurement && record.unscored.is_none() && !is_alone(&record.subject) {
            let item_scores = E::item_scores(&record.outcome);
            let rival = item_scores.rival.map(|rival| (rival.subject, rival.values));
            for (subject, values) in
                [(&*record.subject, item_scores.values)].into_iter().chain(rival)
            {
                let value = values.get(headline).filter(|value| !value.is_nan());
                value.inspect(|&&value| field.add(subject, &record.id, value));
            }
        }
        if record.is_measurement && record.unscored.is_none() {
            counts.scored += 1;
            if !scored_subjects.contains(&record.subject) {
                scored_subjects.insert(record.subject.clone());
            }
        }
        if let Some(cause) = record.unscored.as_ref().filter(|_| record.is_measurement) {
            counts.unscored += 1;
            let example = || (0, format!("{}: {}", record.id, cause.detail));
            unscored
                .entry((record.subject.clone(), cause.reason.clone()))
                .or_insert_with(example)
                .0 += 1;
        }
    }));
    if let Some(error) = failure {
        return Err(error);
    }

    let mut usage = store.usage(&run.id, status == Status::Running)?;
    usage
        .iter_mut()
        .filter(|usage| run.provenance.is_local(&usage.model))
        .for_each(Usage::mark_local);
    usage.extend(evaluation.recorded_usage());
    usage.sort_by_key(|usage| run.provenance.model_names().position(|name| name == usage.model));

    let mut warnings = run.warnings.clone();
    for ((subject, reason), (count, example)) in &unscored {
        warnings.push(format!(
            "{subject}: {count} unscored ({reason}) and left out of the figures; for \
             example {example}"
        ));
    }
    warnings.extend(summary.warnings);
    let mut gate_blockers = summary.gate_blockers;
    for usage in &usage {
        // With a revision, the user has said that whatever answers there is one system.
        let is_vouched_for =
            run.provenance.pin(&usage.model).is_some_and(|pin| pin["revision"].is_string());
        if is_vouched_for { &mut warnings } else { &mut gate_blockers }
            .extend(usage.model_change());
    }
    warnings.extend(gate_blockers.clone());
    let headline = measures.get(headline);
    let mut errors = Vec::new();
    if status == Status::Complete && !summary.awaits_grading {
        let has_figure = |subject: &str, unscored: u64| {
            let is_headline = |metric: &&Metric| {
                metric.subject == subject
                    && metric.dimension == ALL
                    && headline.is_some_and(|it| it.name == metric.name)
            };
            let figure = summary.metrics.iter().find(is_headline);
            match figure.filter(|figure| figure.value.is_some() || figure.unscored > 0) {
                // It may only be waiting for people's grades.
                Some(figure) => figure.value.is_some() || figure.unscored > unscored,
                None => scored_subjects.contains(subject),
            }
        };
        errors.extend(unmeasured(&unscored, has_figure).into_iter().chain(summary.errors));
    }
    if status != Status::Complete && counts.scored + counts.unscored < counts.items {
        warnings.push(format!(
            "the run is {status}, so its figures cover {} of {} items",
            counts.scored, counts.items
        ));
    }
    Ok(Report {
        headline: headline.map(|measure| measure.name.clone()),
        conclusions: summary.conclusions,
        errors,
        gate_blockers,
        standings: headline
            .map(|measure| field.standings(measure, &summary.metrics))
            .unwrap_or_default(),
        version: REPORT_VERSION,
        run: run.id.clone(),
        name: run.name.clone(),
        tags: run.tags.clone(),
        kind: run.kind.clone(),
        status,
        counts,
        metrics: summary.metrics,
        references: summary.references,
        usage,
        warnings,
        provenance: run.provenance.clone(),
    })
}

/// By subject and reason, how many items are unscored, and an example.
type UnscoredCounts = BTreeMap<(String, String), (u64, String)>;

/// Names each subject that was left without a figure, with the commonest cause.
fn unmeasured(unscored: &UnscoredCounts, has_figure: impl Fn(&str, u64) -> bool) -> Vec<String> {
    let unscored = Vec::from_iter(unscored);
    let by_subject = unscored.chunk_by(|left, right| left.0.0 == right.0.0);
    let errors = by_subject.filter_map(|causes| {
        let ((subject, reason), (_, example)) =
            causes.iter().max_by_key(|(_, (count, _))| count)?;
        let count = causes.iter().map(|(_, (count, _))| count).sum();
        (!has_figure(subject, count))
            .then(|| format!("nothing is scored for {subject} ({reason}); for example {example}"))
    });
    errors.collect()
}
