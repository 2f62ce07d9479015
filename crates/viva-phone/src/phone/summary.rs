//! A phone run's figures.

use std::collections::{BTreeMap, BTreeSet};

use viva_run::{ALL, Better, Means, Measure, Metric, Record, Slot, Summary};
use viva_stats::{Differences, Estimate, Tally};

use super::episode::{Episode, Kind};
use super::plan::subject;
use super::{Condition, Phone, Work};

pub(super) const APP: &str = "app";
const MEASURES: [&str; 6] =
    ["success", "claimed_success", "reward", "steps", "false_claims", "controls_used"];
/// Each is the measure at that place, less the same model's with tags alone.
const GAINS: [(usize, &str); 3] = [(0, "success_gain"), (2, "reward_gain"), (3, "steps_change")];

pub(super) fn measures(phone: &Phone) -> Vec<Measure> {
    let limits =
        phone.tasks.iter().map(|(_, task)| phone.step_limit(task).max(task.solution.len()));
    let most = limits.max().unwrap_or(1) as f64;
    let measure = |name| match name {
        "steps" => Measure { max: most, ..Measure::share(name, Better::Lower) },
        "controls_used" => Measure { max: most, ..Measure::share(name, Better::Higher) },
        "false_claims" => Measure::share(name, Better::Lower),
        _ => Measure::share(name, Better::Higher),
    };
    MEASURES.map(measure).into()
}

/// Which measures a scored episode of that kind would have, once people have had their say.
fn is_due(episode: &Episode, measure: &str) -> bool {
    match measure {
        "success" | "reward" => episode.kind != Kind::OpenEnded,
        "claimed_success" => episode.model.is_some(),
        "false_claims" => episode.model.is_some() && episode.kind != Kind::OpenEnded,
        _ => false,
    }
}

pub(super) fn summarise(phone: &Phone, records: impl Iterator<Item = Record<Episode>>) -> Summary {
    let (measures, mut means, mut studies) = (measures(phone), Means::default(), Vec::new());
    // By model, condition and measure, each task's values.
    let mut by_task = BTreeMap::<_, BTreeMap<usize, Tally>>::new();
    let (mut ungraded, mut kinds, mut warnings) = (0, Vec::new(), Vec::new());
    for Record { id, subject, outcome: episode, unscored, .. } in records {
        if episode.kind == Kind::Study {
            let count = episode.lessons.iter().flat_map(|lesson| lesson.documents()).count();
            let metric = Metric::new(
                "documents",
                &subject,
                "count",
                Some(Estimate::exactly(count as f64)),
                1,
            );
            match phone.work {
                Work::Study { .. } => studies.push(metric),
                _ if count == 0 && unscored.is_none() => warnings.push(format!(
                    "{subject} learnt nothing of {}, so it plays that app without documents",
                    episode.labels.concat()
                )),
                _ => {}
            }
            continue;
        }
        let unit = means.unit(&id);
        kinds.push(episode.kind);
        ungraded += usize::from(
            episode.kind == Kind::Graded && unscored.is_none() && episode.success_share().is_none(),
        );
        for (index, (measure, value)) in measures.iter().zip(episode.values()).enumerate() {
            let value = value.filter(|_| unscored.is_none());
            if value.is_some() || is_due(&episode, &measure.name) {
                let slot = Slot {
                    condition: episode.condition.map(Condition::name),
                    ..Slot::overall(measure, &subject)
                };
                let apps = episode
                    .labels
                    .iter()
                    .filter(|_| phone.apps.len() > 1)
                    .map(|app| slot.within(APP, app));
                [slot].into_iter().chain(apps).for_each(|slot| means.add(slot, unit, value));
            }
            if let Some(((model, condition), value)) =
                episode.model.clone().zip(episode.condition).zip(value)
            {
                by_task
                    .entry((model, condition, index))
                    .or_default()
                    .entry(unit)
                    .or_default()
                    .add(value);
            }
        }
    }
    let method = match (kinds.contains(&Kind::Checked), kinds.contains(&Kind::Graded)) {
        (true, true) => "checks and people",
        (true, false) => "checks",
        (false, _) => "people",
    };
    let mut metrics = means.metrics(method);
    metrics.sort_by_key(|metric| {
        (metric.dimension != ALL, MEASURES.iter().position(|name| *name == metric.name))
    });
    let overall = metrics.iter().take_while(|metric| metric.dimension == ALL).count();
    metrics.splice(overall..overall, gains(&by_task, &measures, method).into_iter().chain(studies));
    if ungraded > 0 {
        warnings.push(format!("episodes with no check and no grade yet: {ungraded}. An agent's claim is no result: open each in `viva view`, and say whether it completed its task"));
    }
    if kinds.contains(&Kind::OpenEnded) {
        warnings.push("open-ended tasks have no check. Let people compare their final screens with `viva arena serve --from RUN`; `viva phone rank RUN` then gives mean ranks".to_owned());
    }
    Summary { metrics, references: Vec::new(), warnings }
}

fn gains(
    by_task: &BTreeMap<(String, Condition, usize), BTreeMap<usize, Tally>>,
    measures: &[Measure],
    method: &str,
) -> Vec<Metric> {
    let gain = |(index, name): (usize, &'static str)| {
        let columns = by_task.iter().filter(move |((_, condition, place), _)| {
            *place == index && *condition != Condition::Tags
        });
        columns.filter_map(move |((model, condition, _), column)| {
            let (baseline, mut differences) =
                (by_task.get(&(model.clone(), Condition::Tags, index))?, Differences::default());
            let paired = column
                .iter()
                .filter_map(|(unit, own)| Some(own.mean()? - baseline.get(unit)?.mean()?));
            paired.for_each(|difference| differences.add(difference));
            let estimate = differences.estimate(measures[index].max)?;
            let metric = Metric::new(
                name,
                &subject(model, Some(*condition)),
                method,
                Some(estimate),
                differences.count(),
            );
            Some(Metric {
                better: measures[index].better,
                condition: Some(condition.name().to_owned()),
                ..metric
            })
        })
    };
    GAINS.into_iter().flat_map(gain).collect()
}

impl Phone {
    /// Each vote is a task's name, two subjects, and the first's score from 0 to 1. On a task, a
    /// subject's rank is 1 and the chance that each rival beats it; a rival that it has not met
    /// counts as the mean of those that it has.
    pub fn mean_ranks<'a>(
        records: &'a [Record<Episode>],
        votes: impl Iterator<Item = (&'a str, [&'a str; 2], f64)>,
    ) -> Vec<Metric> {
        let mut fields = BTreeMap::<&str, BTreeSet<&str>>::new();
        let mut conditions = BTreeMap::new();
        for record in records.iter().filter(|record| {
            record.outcome.kind == Kind::OpenEnded && record.outcome.last_picture.is_some()
        }) {
            fields.entry(&record.id).or_default().insert(&record.subject);
            conditions.insert(&*record.subject, record.outcome.condition);
        }
        let mut losses = BTreeMap::<(&str, &str), BTreeMap<&str, Tally>>::new();
        for (task, [first, second], score) in votes {
            if fields.get(task).is_some_and(|field| field.contains(first) && field.contains(second))
            {
                losses
                    .entry((first, task))
                    .or_default()
                    .entry(second)
                    .or_default()
                    .add(1.0 - score);
                losses.entry((second, task)).or_default().entry(first).or_default().add(score);
            }
        }
        let largest = fields.values().map(BTreeSet::len).max().unwrap_or(1) as f64;
        let (measure, mut means) = (
            Measure { name: "mean_rank".to_owned(), better: Better::Lower, min: 1.0, max: largest },
            Means::default(),
        );
        for (task, field) in fields.iter().filter(|_| !losses.is_empty()) {
            let unit = means.unit(task);
            for &subject in field {
                let rivals = losses.get(&(subject, task));
                let rank = rivals.map(|rivals| {
                    1.0 + (field.len() - 1) as f64
                        * rivals.values().filter_map(Tally::mean).sum::<f64>()
                        / rivals.len() as f64
                });
                let condition = conditions.get(subject).copied().flatten().map(Condition::name);
                means.add(Slot { condition, ..Slot::overall(&measure, subject) }, unit, rank);
            }
        }
        means.metrics("votes")
    }
}
