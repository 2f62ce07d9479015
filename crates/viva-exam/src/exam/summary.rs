//! Records to metrics, overall and for each group, with chance beside them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use viva_bank::{Dimension, Group};
use viva_model::Finish;
use viva_run::{ALL, Better, Metric, Summary};
use viva_stats::{Bounds, Place, Tally};
use viva_store::Record;

use super::{
    Entry, Exam, Headline, Layout, Method, Outcome, RankingReply, Scoring, Settings, Subject,
    health, human_baselines,
};

struct Measure {
    name: &'static str,
    better: Better,
    /// Only the question's own options compete.
    own_only: bool,
    of: fn(Place) -> f64,
}

const ACCURACY: &str = "accuracy";

impl Measure {
    fn by_chance(&self, options: usize) -> f64 {
        let place = Place::by_chance(options);
        // A tie counts as wrong, where a guess may be right.
        if self.name == ACCURACY { place.hit(1) } else { (self.of)(place) }
    }
}

impl Headline {
    /// Its index in [`MEASURES`]. Those before it are not reported.
    fn index(self) -> usize {
        usize::from(self == Self::Mrr)
    }

    /// Whether a measure says nothing new on questions of at most so many options.
    fn makes_redundant(self, measure: &str, options: usize) -> bool {
        self == Self::Accuracy
            && (matches!(measure, "hit@1" | "own_accuracy") || (measure == "hit@4" && options <= 4))
    }
}

const MEASURES: [Measure; 6] = [
    Measure {
        name: ACCURACY,
        better: Better::Higher,
        own_only: false,
        of: |place| f64::from(place.rank() == 1.0),
    },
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

/// Something that can go wrong with a reply. It is reported as a share.
struct ReplyFault {
    name: &'static str,
    applies_to: fn(&RankingReply) -> bool,
    /// Completes "so many of the replies…".
    meaning: &'static str,
}

const FILTERED: &str = "filtered";
/// Fewer replies that are all incomplete may be the questions' doing, and not the set-up's.
const FEWEST_FOR_ERROR: u64 = 3;

const REPLY_FAULTS: [ReplyFault; 5] = [
    ReplyFault {
        name: "unreadable",
        applies_to: |said| said.unreadable,
        meaning: "held no ranking, even when asked again, and count as unanswered. Read them with \
             `viva export`",
    },
    ReplyFault {
        name: "cut_short",
        applies_to: |said| said.cut_short,
        meaning: "were cut short. Raise --max-tokens",
    },
    ReplyFault {
        name: "empty",
        applies_to: |said| said.reply.trim().is_empty() && said.finish == Finish::Stop,
        meaning: "were empty. Try the model with `viva ask`",
    },
    ReplyFault {
        name: "refused",
        applies_to: RankingReply::is_refusal,
        meaning: "were refused or filtered, and count as unanswered",
    },
    ReplyFault {
        name: FILTERED,
        applies_to: |said| said.finish == Finish::Filtered,
        meaning: "were stopped by the server's content filter",
    },
];

/// One model's results in one group. A question counts once, with the mean of its repeats.
#[derive(Default)]
struct Results {
    values: [Tally; MEASURES.len()],
    chances: [Tally; MEASURES.len()],
    reply_faults: [Tally; REPLY_FAULTS.len()],
    /// Items, each repeat being one.
    unscored: u64,
    /// How many questions' worth those are.
    missing: f64,
    /// The sum of each measure, and then of each lapse, with each question weighted by the share
    /// of it that was scored.
    sums: [f64; MEASURES.len() + REPLY_FAULTS.len()],
    questions: u64,
    most_options: usize,
    /// Replies, each repeat being one.
    replies: u64,
    /// Those of them that held no answer.
    unanswered: u64,
    /// Those of the unanswered that were empty, filtered or cut short.
    incomplete: u64,
}

impl Results {
    fn metrics<'a>(
        &'a self,
        subject: &'a Subject,
        group: &'a Group,
        headline: Headline,
    ) -> impl Iterator<Item = Metric> + 'a {
        MEASURES
            .iter()
            .zip(self.values.iter().zip(&self.chances))
            .zip(self.sums)
            .skip(headline.index())
            .map(move |((measure, (values, chances)), sum)| {
                let options = if measure.own_only { 2 } else { self.most_options };
                let [first, last] = [1, options].map(|rank| (measure.of)(Place::at(rank)));
                let bounds = Bounds { min: first.min(last), max: first.max(last) };
                let estimate = values.estimate(bounds);
                Metric {
                    dimension: group.dimension.to_string(),
                    group: group.name.clone(),
                    unscored: self.unscored,
                    unscored_range: self.unscored_range(sum, bounds),
                    chance: chances.mean(),
                    better: measure.better,
                    redundant: headline.makes_redundant(measure.name, self.most_options),
                    ..Metric::new(
                        measure.name,
                        &subject.name,
                        subject.method.name(),
                        estimate,
                        values.count(),
                    )
                }
            })
    }

    fn unscored_range(&self, sum: f64, bounds: Bounds) -> Option<[f64; 2]> {
        let with = |bound: f64| (sum + self.missing * bound) / self.questions as f64;
        (self.unscored > 0).then(|| [bounds.min, bounds.max].map(with))
    }

    fn add(&mut self, question: &Self) {
        self.most_options = self.most_options.max(question.most_options);
        let missing =
            question.unscored as f64 / (question.unscored + question.values[0].count()) as f64;
        self.unscored += question.unscored;
        self.missing += missing;
        self.questions += 1;
        self.replies += question.replies;
        self.unanswered += question.unanswered;
        self.incomplete += question.incomplete;
        for (sum, repeats) in
            self.sums.iter_mut().zip(question.values.iter().chain(&question.reply_faults))
        {
            *sum += (1.0 - missing) * repeats.mean().unwrap_or(0.0);
        }
        let totals = self.values.iter_mut().chain(&mut self.chances).chain(&mut self.reply_faults);
        let repeats = question.values.iter().chain(&question.chances).chain(&question.reply_faults);
        for (total, repeats) in totals.zip(repeats) {
            repeats.mean().into_iter().for_each(|mean| total.add(mean));
        }
    }

    /// Adds one repeat of a question.
    fn observe(&mut self, outcome: &Outcome) {
        self.most_options = outcome.shown.options.len();
        let Some(places) = places(outcome) else {
            self.unscored += 1;
            return;
        };
        for (index, (measure, (place, options))) in MEASURES.iter().zip(places).enumerate() {
            self.values[index].add((measure.of)(place));
            self.chances[index].add(measure.by_chance(options));
        }
        if let Some(said) = &outcome.said {
            let is_incomplete =
                said.cut_short || said.reply.trim().is_empty() || said.finish == Finish::Filtered;
            let is_unanswered = said.unreadable || said.is_refusal();
            self.replies += 1;
            self.unanswered += u64::from(is_unanswered);
            self.incomplete += u64::from(is_unanswered && is_incomplete);
        }
        self.reply_faults
            .iter_mut()
            .zip(reply_faults(outcome))
            .for_each(|(tally, value)| tally.add(value));
    }

    /// Adds the shares of lapses, each described as `overall` is, and warns of those that occur.
    fn report_reply_faults(&self, overall: &Metric, summary: &mut Summary) {
        if self.replies > 0 && self.unanswered == self.replies {
            let cause = format!(
                "no reply of {} held an answer, so its figures say nothing of what it knows. Try it with `viva ask`",
                overall.subject
            );
            summary.errors.extend(
                (self.incomplete >= self.replies.max(FEWEST_FOR_ERROR)).then(|| cause.clone()),
            );
            summary.gate_blockers.push(cause);
        }
        let reply_faults = self.reply_faults.iter().zip(&self.sums[MEASURES.len()..]);
        for ((tally, &sum), ReplyFault { name, meaning, .. }) in reply_faults.zip(REPLY_FAULTS) {
            if name == FILTERED && sum == 0.0 {
                continue;
            }
            let estimate = tally.estimate(Bounds::UNIT);
            summary.metrics.push(Metric {
                name: name.to_owned(),
                value: estimate.map(|estimate| estimate.value),
                low: estimate.map(|estimate| estimate.low),
                high: estimate.map(|estimate| estimate.high),
                unscored_range: self.unscored_range(sum, Bounds::UNIT),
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

/// For each measure, the right option's place and how many compete; `None` if unscored.
fn places(outcome: &Outcome) -> Option<[(Place, usize); MEASURES.len()]> {
    let own = &outcome.shown.own_options;
    let among_all = (outcome.place()?, outcome.shown.options.len());
    let among_own = (outcome.place_among(own.iter().copied())?, own.len());
    Some(MEASURES.map(|measure| if measure.own_only { among_own } else { among_all }))
}

/// Nothing for a question that was ranked by probability.
fn reply_faults(outcome: &Outcome) -> impl Iterator<Item = f64> {
    outcome
        .said
        .iter()
        .flat_map(|said| REPLY_FAULTS.map(|reply_fault| f64::from((reply_fault.applies_to)(said))))
}

pub(super) fn measures(exam: &Exam) -> Vec<viva_run::Measure> {
    let headline = exam.settings.headline();
    let counts = exam.entries.iter().map(|entry| exam.option_count(entry));
    let options = counts.max().unwrap_or(2);
    let all = MEASURES[headline.index()..].iter().map(|measure| (measure.name, measure.better));
    let all = all.chain(REPLY_FAULTS.iter().map(|reply_fault| (reply_fault.name, Better::Lower)));
    let described = |(name, better): (&str, _)| {
        let (min, max) = if name == "mean_rank" { (1.0, options as f64) } else { (0.0, 1.0) };
        viva_run::Measure {
            name: name.to_owned(),
            better,
            min,
            max,
            redundant: headline.makes_redundant(name, options),
        }
    };
    all.map(described).collect()
}

pub(super) fn chance(exam: &Exam, metric: &str, group: Option<&str>) -> Option<f64> {
    let measure = MEASURES.iter().find(|measure| measure.name == metric)?;
    let is_in_group = |entry: &&Entry| {
        group.is_none_or(|name| {
            exam.taxonomy.groups(&entry.question.labels).iter().any(|group| group.name == name)
        })
    };
    let mut tally = Tally::default();
    for entry in exam.entries.iter().filter(is_in_group) {
        let own = entry.question.options.len();
        tally.add(measure.by_chance(if measure.own_only { own } else { exam.option_count(entry) }));
    }
    tally.mean()
}

/// Parallel to [`measures`], as far as the question has them.
pub(super) fn values(outcome: &Outcome) -> Vec<f64> {
    let Some(places) = places(outcome) else { return Vec::new() };
    MEASURES
        .iter()
        .zip(places)
        .skip(outcome.headline.index())
        .map(|(measure, (place, _))| (measure.of)(place))
        .chain(reply_faults(outcome))
        .collect()
}

pub(super) fn summarise(exam: &Exam, records: impl Iterator<Item = Record<Outcome>>) -> Summary {
    let overall = Group { dimension: Dimension::All, name: ALL.to_owned() };
    let mut groups_by_labels = HashMap::new();
    let mut results: Vec<BTreeMap<Group, Results>> = exam
        .subjects
        .iter()
        .map(|_| BTreeMap::from([(overall.clone(), Results::default())]))
        .collect();
    let (headline, mut overflowed) = (exam.settings.headline(), false);
    let newest = exam.newest_release();
    let mut ages = vec![[Tally::default(); 2]; exam.subjects.len()];
    let mut records = records
        .inspect(|record| {
            overflowed |= record.unscored.as_ref().is_some_and(|cause| cause.reason == "overflow")
        })
        .peekable();
    let key =
        |record: &Record<Outcome>| (record.stage, record.position / exam.settings.repeats.max(1));
    while let Some(first) = records.next() {
        let mut question = Results::default();
        question.observe(&first.outcome);
        while let Some(repeat) = records.next_if(|next| key(next) == key(&first)) {
            question.observe(&repeat.outcome);
        }
        let subject = exam.subjects.iter().position(|subject| subject.name == first.subject);
        let Some((results, ages)) = subject.map(|index| (&mut results[index], &mut ages[index]))
        else {
            continue;
        };
        let release =
            first.outcome.shown.release.map(|name| Group { dimension: Dimension::Release, name });
        if let Some((release, value)) =
            release.as_ref().zip(question.values[headline.index()].mean())
        {
            ages[usize::from(Some(&*release.name) == newest)].add(value);
        }
        let groups = groups_by_labels
            .entry(first.outcome.shown.labels)
            .or_insert_with_key(|labels| exam.taxonomy.groups(labels));
        for group in groups.iter().chain([&overall]).chain(&release) {
            results.entry(group.clone()).or_default().add(&question);
        }
    }
    drop(records);

    let mut summary = Summary::default();
    for ((subject, results), ages) in exam.subjects.iter().zip(&results).zip(&ages) {
        let first = summary.metrics.len();
        summary.metrics.extend(
            results.iter().flat_map(|(group, results)| results.metrics(subject, group, headline)),
        );
        let figure = summary.metrics[first].clone();
        summary.conclusions.extend(in_words(&figure).filter(|_| headline == Headline::Accuracy));
        if subject.method == Method::Instruction {
            results[&overall].report_reply_faults(&figure, &mut summary);
        }
        health::report_ageing(subject, headline.in_words(), ages, &mut summary);
        summary.warnings.extend(against_chance(&figure, &exam.settings, subject.method));
    }
    if overflowed {
        summary.warnings.push(
            "for prompts that fit the model's context, try fewer --options or --shots, or \
             --layout cloze"
                .to_owned(),
        );
    }
    if exam.is_xiezhi {
        let groups: BTreeSet<&Group> = results.iter().flat_map(BTreeMap::keys).collect();
        summary.references = groups.into_iter().flat_map(human_baselines::beside).collect();
    }
    summary
}

fn in_words(accuracy: &Metric) -> Option<String> {
    let Metric { subject, n, .. } = accuracy;
    let [value, low, high, chance] =
        [accuracy.value?, accuracy.low?, accuracy.high?, accuracy.chance?]
            .map(|share| 100.0 * share);
    // Only a flawless run reads 100%.
    let value = if value < 100.0 { value.min(99.9) } else { value };
    Some(format!(
        "{subject} answered {value:.1}% of {n} questions correctly (95% interval {low:.0}% to \
         {high:.0}%). Guessing would give {chance:.0}%."
    ))
}

/// What to say when the headline figure does not show that the model knows anything.
fn against_chance(figure: &Metric, settings: &Settings, method: Method) -> Option<String> {
    let (low, high, chance) = (figure.low?, figure.high?, figure.chance?);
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
        "{}: the interval for {}, {low:.3} to {high:.3}, {finding} chance \
         ({chance:.3}), so this run does not show that the model knows the field. Try \
         {}",
        figure.subject,
        settings.headline().in_words(),
        remedies.join("; or ")
    ))
}
