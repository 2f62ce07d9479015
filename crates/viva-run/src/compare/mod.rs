//! Candidates against a baseline, paired on the items that they share.

mod cautions;
mod choice;
mod pairing;
mod tables;

use serde::Serialize;
use viva_stats::{Differences, corrected};

pub use self::choice::{Reference as SideReference, Side, Sides, sides};
use self::pairing::Paired;
use crate::digest::{Address, Kinds};
use crate::report::{ALL, Better, Counts, REPORT_VERSION, Status};
use crate::store::{Store, StoreError};

/// A corrected p-value under this is significant.
pub(crate) const LEVEL: f64 = 0.05;

/// Fewer items say nothing about how many more are needed.
const FEWEST_TO_FORECAST: u64 = 10;

#[derive(Debug, thiserror::Error)]
pub enum CompareError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("{0}")]
    Refused(String),
}

#[derive(Default)]
pub struct CompareSettings {
    /// Empty for all.
    pub metrics: Vec<String>,
    /// A worsening up to this is no regression. For a metric whose range is over 1, it is a share
    /// of that range.
    pub margin: f64,
    /// How many of the most changed items to name, each way.
    pub changes: usize,
}

/// In the shape of a report.
#[derive(Serialize)]
pub struct Comparison {
    pub version: u32,
    /// The first candidate's.
    pub run: String,
    pub kind: &'static str,
    pub status: Status,
    /// `scored` counts paired items, and `unscored` those that were left out.
    pub counts: Counts,
    pub metrics: Vec<Difference>,
    pub regressions: usize,
    pub pairs: Vec<Pairing>,
    pub usage: [(); 0],
    pub warnings: Vec<String>,
}

#[derive(Serialize)]
pub struct Difference {
    pub name: String,
    pub subject: String,
    pub dimension: String,
    pub group: String,
    /// The candidate's figure less the baseline's.
    pub value: f64,
    pub low: f64,
    pub high: f64,
    pub n: u64,
    pub unscored: u64,
    pub better: Better,
    pub method: String,
    /// Corrected for the number of comparisons.
    pub p: f64,
    pub p_uncorrected: f64,
    pub verdict: Verdict,
    /// It is significantly worse by more than the margin.
    pub regression: bool,
    /// How many more items would settle an unclear result, if the difference is as it seems.
    pub more_items: Option<u64>,
    pub baseline_value: f64,
    pub candidate_value: f64,
    #[serde(skip)]
    differences: Differences,
    #[serde(skip)]
    range: f64,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Better,
    Worse,
    Unclear,
}

#[derive(Serialize)]
pub struct Pairing {
    /// What its metrics' `subject` is.
    pub subject: String,
    pub baseline: Named,
    pub candidate: Named,
    pub paired: u64,
    pub left_out: LeftOut,
    /// Groups of five items or more, of which the candidate scored none.
    pub unjudged: Vec<String>,
    /// By the first metric: the greatest losses, then the greatest gains.
    pub changes: Vec<Change>,
}

#[derive(Serialize)]
pub struct Named {
    pub run: String,
    pub model: String,
    /// The model and the run, for people.
    pub label: String,
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct LeftOut {
    pub only_in_baseline: u64,
    pub only_in_candidate: u64,
    pub unscored_in_baseline: u64,
    /// Scored in the baseline.
    pub unscored_in_candidate: u64,
    /// One id stands for different questions, or different right answers.
    pub reworded: u64,
}

#[derive(Serialize)]
pub struct Change {
    pub id: String,
    pub question: String,
    pub is_loss: bool,
    pub baseline_value: f64,
    pub candidate_value: f64,
    pub baseline_item: Address,
    pub candidate_item: Address,
}

impl LeftOut {
    pub fn total(&self) -> u64 {
        self.parts().iter().map(|(count, _)| count).sum()
    }

    fn parts(&self) -> [(u64, &'static str); 5] {
        [
            (self.only_in_baseline, "only in the baseline"),
            (self.only_in_candidate, "only in the candidate"),
            (self.unscored_in_baseline, "unscored in the baseline"),
            (self.unscored_in_candidate, "unscored in the candidate"),
            (self.reworded, "whose question or right answer differs"),
        ]
    }
}

pub fn compare(
    store: &Store,
    kinds: &dyn Kinds,
    Sides { pairs: sides, unmatched }: &Sides,
    settings: &CompareSettings,
) -> Result<Comparison, CompareError> {
    let mut comparison = Comparison {
        version: REPORT_VERSION,
        run: sides.first().map(|(_, candidate)| candidate.run.id.clone()).unwrap_or_default(),
        kind: "compare",
        status: Status::Complete,
        counts: Counts::default(),
        metrics: Vec::new(),
        regressions: 0,
        pairs: Vec::new(),
        usage: [],
        warnings: unmatched
            .iter()
            .map(|side| format!("{} has no candidate, and is left out", side.named().label))
            .collect(),
    };
    for (baseline, candidate) in sides {
        let is_unique = |name: &dyn Fn(&Side) -> String| {
            sides.iter().filter(|(_, other)| name(other) == name(candidate)).count() == 1
        };
        let names: [&dyn Fn(&Side) -> String; 2] =
            [&|side| side.model().to_owned(), &|side| side.named().label];
        let subject = match names.into_iter().find(|name| is_unique(name)) {
            Some(name) => name(candidate),
            None => format!("{} in {}", candidate.model(), candidate.run.id),
        };
        let paired = Paired::new(baseline, candidate, settings)?;
        comparison.metrics.extend(paired.differences(&subject));
        let (left_out, changes) = (paired.left_out, paired.changes(store, kinds)?);
        for warning in cautions::of(baseline, candidate, &left_out) {
            comparison
                .warnings
                .extend((!comparison.warnings.contains(&warning)).then_some(warning));
        }
        let unjudged = paired.unjudged_groups();
        comparison.warnings.extend((!unjudged.is_empty()).then(|| {
            format!(
                "{subject} left every item unscored in {}, which cannot be compared",
                unjudged.join(", ")
            )
        }));
        for status in [baseline, candidate].map(|side| side.digest.details.report.status) {
            comparison.status = if status == Status::Complete { comparison.status } else { status };
        }
        comparison.counts.items += paired.count + left_out.total();
        comparison.counts.scored += paired.count;
        comparison.counts.unscored += left_out.total();
        let (baseline, candidate) = (baseline.named(), candidate.named());
        comparison.pairs.push(Pairing {
            subject,
            baseline,
            candidate,
            paired: paired.count,
            left_out,
            unjudged,
            changes,
        });
    }
    judge(&mut comparison.metrics, settings.margin);
    comparison.regressions = comparison.metrics.iter().filter(|metric| metric.regression).count();
    Ok(comparison)
}

/// Overall figures and groups each get half of the allowed error, so that hundreds of small groups
/// do not drown the headline.
fn judge(metrics: &mut [Difference], margin: f64) {
    let (overall, groups): (Vec<_>, Vec<_>) =
        metrics.iter_mut().partition(|metric| metric.dimension == ALL);
    let shares = if groups.is_empty() { 1.0 } else { 2.0 };
    for family in [overall, groups] {
        let adjusted = |p: &dyn Fn(&Difference) -> f64| {
            corrected(&Vec::from_iter(family.iter().map(|metric| (shares * p(metric)).min(1.0))))
        };
        let of_any = adjusted(&|metric| metric.p_uncorrected);
        let beyond_margin = adjusted(&|metric| {
            let tolerated = margin * metric.range.max(1.0);
            let at_margin =
                metric.differences.p_value(tolerated.copysign(metric.value), metric.range);
            if metric.value.abs() > tolerated { at_margin } else { 1.0 }
        });
        let level = LEVEL / shares / family.len() as f64;
        for ((metric, p), p_beyond_margin) in family.into_iter().zip(of_any).zip(beyond_margin) {
            let is_gain = (metric.value > 0.0) == (metric.better == Better::Higher);
            metric.p = p;
            metric.verdict = match (p < LEVEL, is_gain) {
                (false, _) => Verdict::Unclear,
                (true, true) => Verdict::Better,
                (true, false) => Verdict::Worse,
            };
            metric.regression = metric.verdict == Verdict::Worse && p_beyond_margin < LEVEL;
            if metric.verdict == Verdict::Unclear && metric.n >= FEWEST_TO_FORECAST {
                metric.more_items = metric.differences.more_needed(level, metric.range);
            }
        }
    }
}
