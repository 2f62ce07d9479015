//! Records to metrics, overall and for each group, with chance beside them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use viva_run::{ALL, Better, Metric, Record, Summary};
use viva_stats::{Bounds, Place, Tally};

use super::attempt::Said;
use super::{Exam, Layout, Method, Outcome, Scoring, Settings, Subject, human_marks};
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

/// What can go wrong with a reply, and what to do about it. Each is reported as a share.
const LAPSES: [(&str, fn(&Said) -> bool, &str); 3] = [
    (
        "unreadable",
        |said| said.unreadable,
        "held no ranking, even when asked again, and count as guesses. Read them with `viva export`",
    ),
    ("cut_short", |said| said.cut_short, "were cut short. Raise --max-tokens"),
    ("refused", Said::is_refusal, "were refused or filtered, and count as guesses"),
];

/// One model's results in one group. A question counts once, with the mean of its repeats.
#[derive(Default)]
struct Results {
    values: [Tally; MEASURES.len()],
    chances: [Tally; MEASURES.len()],
    lapses: [Tally; LAPSES.len()],
    unscored: u64,
    most_options: usize,
}

impl Results {
    fn metrics<'a>(
        &'a self,
        subject: &'a Subject,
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
                    subject: subject.name.clone(),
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
                    method: subject.method.name(),
                }
            },
        )
    }

    fn add(&mut self, question: &Self) {
        self.most_options = self.most_options.max(question.most_options);
        self.unscored += u64::from(question.values[0].count() == 0);
        let totals = self.values.iter_mut().chain(&mut self.chances).chain(&mut self.lapses);
        let repeats = question.values.iter().chain(&question.chances).chain(&question.lapses);
        for (total, repeats) in totals.zip(repeats) {
            repeats.mean().into_iter().for_each(|mean| total.add(mean));
        }
    }

    /// Adds one repeat of a question, unless it is unscored.
    fn observe(&mut self, outcome: &Outcome) {
        let (options, own) = (outcome.paper.options.len(), &outcome.paper.own_options);
        self.most_options = options;
        let Some((among_all, among_own)) =
            outcome.place().zip(outcome.place_among(own.iter().copied()))
        else {
            return;
        };
        for (index, measure) in MEASURES.iter().enumerate() {
            let (place, options) =
                if measure.own_only { (among_own, own.len()) } else { (among_all, options) };
            self.values[index].add((measure.of)(place));
            self.chances[index].add((measure.of)(Place::by_chance(options)));
        }
        if let Some(said) = &outcome.said {
            for (tally, (_, befell, _)) in self.lapses.iter_mut().zip(LAPSES) {
                tally.add(f64::from(befell(said)));
            }
        }
    }

    /// Adds the shares of lapses, each described as `overall` is, and warns of those that occur.
    fn report_lapses(&self, overall: &Metric, summary: &mut Summary) {
        for (tally, (name, _, meaning)) in self.lapses.iter().zip(LAPSES) {
            let estimate = tally.estimate(Bounds::UNIT);
            summary.metrics.push(Metric {
                name,
                value: estimate.map(|estimate| estimate.value),
                low: estimate.map(|estimate| estimate.low),
                high: estimate.map(|estimate| estimate.high),
                unscored_range: (self.unscored > 0)
                    .then(|| tally.range_with(self.unscored, Bounds::UNIT)),
                chance: None,
                better: Better::Lower,
                ..overall.clone()
            });
            if let Some(share) = tally.mean().filter(|&share| share > 0.0) {
                let percent = (100.0 * share).max(0.1);
                summary
                    .warnings
                    .push(format!("{}: {percent:.1}% of replies {meaning}", overall.subject));
            }
        }
    }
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
    let mut records = records
        .inspect(|record| {
            overflowed |= record.unscored.as_ref().is_some_and(|cause| cause.reason == "overflow")
        })
        .peekable();
    let sitting =
        |record: &Record<Outcome>| (record.stage, record.position / exam.settings.repeats.max(1));
    while let Some(first) = records.next() {
        let mut question = Results::default();
        question.observe(&first.outcome);
        while let Some(repeat) = records.next_if(|next| sitting(next) == sitting(&first)) {
            question.observe(&repeat.outcome);
        }
        let subject = exam.subjects.iter().position(|subject| subject.name == first.subject);
        let Some(results) = subject.map(|index| &mut results[index]) else { continue };
        let groups = groups_by_labels
            .entry(first.outcome.paper.labels)
            .or_insert_with_key(|labels| exam.taxonomy.groups(labels));
        for group in groups.iter().chain([&overall]) {
            results.entry(group.clone()).or_default().add(&question);
        }
    }
    drop(records);

    let mut summary = Summary::default();
    for (subject, results) in exam.subjects.iter().zip(&results) {
        let first = summary.metrics.len();
        summary
            .metrics
            .extend(results.iter().flat_map(|(group, results)| results.metrics(subject, group)));
        let mrr = summary.metrics[first].clone();
        if subject.method == Method::Instruction {
            results[&overall].report_lapses(&mrr, &mut summary);
        }
        summary.warnings.extend(against_chance(&mrr, &exam.settings, subject.method));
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
fn against_chance(mrr: &Metric, settings: &Settings, method: Method) -> Option<String> {
    let (low, high, chance) = (mrr.low?, mrr.high?, mrr.chance?);
    if low > chance {
        return None;
    }
    let is_scored = method == Method::Probability;
    let remedies = [
        (
            is_scored && settings.layout == Layout::Listed,
            "--layout cloze, which suits small models",
        ),
        (is_scored && settings.score == Scoring::Mean, "--score sum"),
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
