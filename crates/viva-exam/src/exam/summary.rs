//! Records to metrics, overall and for each group, with chance beside them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use viva_run::{ALL, Better, Metric, Record, Summary};
use viva_stats::{Bounds, Place, Tally};

use super::{Exam, Layout, Outcome, Scoring, Settings, human_marks};
use crate::taxonomy::{Dimension, Group};

struct Measure {
    name: &'static str,
    better: Better,
    /// Only the question's own options compete.
    own_only: bool,
    of: fn(Place) -> f64,
}

const MEASURES: [Measure; 5] = [
    Measure { name: "mrr", better: Better::Higher, own_only: false, of: Place::reciprocal_rank },
    Measure { name: "hit@1", better: Better::Higher, own_only: false, of: |place| place.hit(1) },
    Measure { name: "hit@4", better: Better::Higher, own_only: false, of: |place| place.hit(4) },
    Measure { name: "mean_rank", better: Better::Lower, own_only: false, of: Place::rank },
    Measure {
        name: "own_accuracy",
        better: Better::Higher,
        own_only: true,
        of: |place| place.hit(1),
    },
];

/// One model's results in one group.
#[derive(Default)]
struct Results {
    values: [Tally; MEASURES.len()],
    chances: [Tally; MEASURES.len()],
    unscored: u64,
    most_options: usize,
}

impl Results {
    fn metrics<'a>(
        &'a self,
        subject: &'a str,
        group: &'a Group,
    ) -> impl Iterator<Item = Metric> + 'a {
        MEASURES.iter().zip(self.values.iter().zip(&self.chances)).map(
            move |(measure, (values, chances))| {
                let options = if measure.own_only { 2 } else { self.most_options };
                let [first, last] = [1, options].map(|rank| (measure.of)(Place::at(rank)));
                let bounds = Bounds { min: first.min(last), max: first.max(last) };
                let estimate = values.estimate(bounds);
                Metric {
                    name: measure.name,
                    subject: subject.to_owned(),
                    dimension: group.dimension.to_string(),
                    group: group.name.clone(),
                    value: estimate.map(|estimate| estimate.value),
                    low: estimate.map(|estimate| estimate.low),
                    high: estimate.map(|estimate| estimate.high),
                    n: values.count(),
                    unscored: self.unscored,
                    unscored_range: (self.unscored > 0)
                        .then(|| values.range_with(self.unscored, bounds)),
                    chance: chances.mean(),
                    better: measure.better,
                    method: "probability",
                }
            },
        )
    }
}

/// Each measure's value and its value by chance; `None` if the question is unscored.
fn observations(outcome: &Outcome) -> Option<[(f64, f64); MEASURES.len()]> {
    let own = &outcome.paper.own_options;
    let among_all = (outcome.place()?, outcome.paper.options.len());
    let among_own = (outcome.place_among(own.iter().copied())?, own.len());
    Some(MEASURES.map(|measure| {
        let (place, options) = if measure.own_only { among_own } else { among_all };
        ((measure.of)(place), (measure.of)(Place::by_chance(options)))
    }))
}

pub(super) fn summarise(exam: &Exam, records: impl Iterator<Item = Record<Outcome>>) -> Summary {
    let overall = Group { dimension: Dimension::All, name: ALL.to_owned() };
    let mut groups_by_labels = HashMap::new();
    let mut results: Vec<BTreeMap<Group, Results>> = exam
        .subjects
        .iter()
        .map(|_| BTreeMap::from([(overall.clone(), Results::default())]))
        .collect();
    let mut overflowed = false;
    for Record { stage, outcome, unscored, .. } in records {
        overflowed |= unscored.is_some_and(|cause| cause.reason == "overflow");
        let Some(results) = results.get_mut(stage) else { continue };
        let observed = observations(&outcome);
        let groups = groups_by_labels
            .entry(outcome.paper.labels)
            .or_insert_with_key(|labels| exam.taxonomy.groups(labels));
        for group in groups.iter().chain([&overall]) {
            let results = results.entry(group.clone()).or_default();
            results.most_options = results.most_options.max(outcome.paper.options.len());
            results.unscored += u64::from(observed.is_none());
            for (index, (value, chance)) in observed.into_iter().flatten().enumerate() {
                results.values[index].add(value);
                results.chances[index].add(chance);
            }
        }
    }

    let mut summary = Summary::default();
    for (subject, results) in exam.subjects.iter().zip(&results) {
        let first = summary.metrics.len();
        summary
            .metrics
            .extend(results.iter().flat_map(|(group, results)| results.metrics(subject, group)));
        summary.warnings.extend(against_chance(&summary.metrics[first], &exam.settings));
    }
    if overflowed {
        summary.warnings.push(
            "for prompts that fit the model's context, try fewer --options or --shots, or \
             --layout cloze"
                .to_owned(),
        );
    }
    if exam.has_xiezhi_categories {
        let groups: BTreeSet<&Group> = results.iter().flat_map(BTreeMap::keys).collect();
        summary.references = groups.into_iter().flat_map(human_marks::beside).collect();
    }
    summary
}

/// What to say when the headline figure does not show that the model knows anything.
fn against_chance(mrr: &Metric, settings: &Settings) -> Option<String> {
    let (low, high, chance) = (mrr.low?, mrr.high?, mrr.chance?);
    if low > chance {
        return None;
    }
    let remedies = [
        (settings.layout == Layout::Listed, "--layout cloze, which suits small models"),
        (settings.score == Scoring::Mean, "--score sum"),
        (settings.limit.is_some(), "a larger --limit"),
        (settings.limit.is_none(), "more questions"),
        (settings.shots == 0, "--shots 3"),
        (true, "a stronger model"),
    ];
    let remedies: Vec<&str> =
        remedies.into_iter().filter(|(applies, _)| *applies).map(|(_, remedy)| remedy).collect();
    let finding = if high < chance { "lies below" } else { "includes" };
    Some(format!(
        "{}: the interval for MRR, {low:.3} to {high:.3}, {finding} chance \
         ({chance:.3}), so this run does not show that the model knows the field. Try \
         {}",
        mrr.subject,
        remedies.join("; or ")
    ))
}
