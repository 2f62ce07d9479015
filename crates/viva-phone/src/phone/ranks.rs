//! People's votes on final screens, as each subject's mean rank.

use std::collections::BTreeMap;

use viva_run::{Better, Means, Measure, Metric, Slot};
use viva_stats::Tally;
use viva_store::Record;

use super::episode::{Episode, Kind};
use super::{Condition, Phone};

impl Phone {
    /// Each vote is a task's name, two subjects, and the first's score from 0 to 1. On a task, a
    /// subject's rank is 1 and the chance that each rival beats it; a rival that it has not met
    /// counts as the mean of those that it has. One that left the app has no screen, and comes last.
    pub fn mean_ranks<'a>(
        records: &'a [Record<Episode>],
        votes: impl Iterator<Item = (&'a str, [&'a str; 2], f64)>,
    ) -> Vec<Metric> {
        let mut fields = BTreeMap::<&str, BTreeMap<&str, &Record<Episode>>>::new();
        for record in records.iter().filter(|record| record.outcome.kind == Kind::OpenEnded) {
            let known =
                fields.entry(&record.id).or_default().entry(&record.subject).or_insert(record);
            if known.outcome.last_picture.is_none() && record.outcome.last_picture.is_some() {
                *known = record;
            }
        }
        let mut losses = BTreeMap::<(&str, &str), BTreeMap<&str, Tally>>::new();
        for (task, [first, second], score) in votes {
            if fields
                .get(task)
                .is_some_and(|field| field.contains_key(first) && field.contains_key(second))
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
        let largest = fields.values().map(BTreeMap::len).max().unwrap_or(1) as f64;
        let measure =
            Measure { min: 1.0, max: largest, ..Measure::share("mean_rank", Better::Lower) };
        let mut means = Means::default();
        for (task, field) in fields.iter().filter(|_| !losses.is_empty()) {
            let unit = means.unit(task);
            let shown =
                field.values().filter(|record| record.outcome.last_picture.is_some()).count()
                    as f64;
            let scored = field.values().filter(|record| record.unscored.is_none()).count() as f64;
            for (&subject, Record { outcome, unscored, .. }) in field {
                let rank = match (losses.get(&(subject, task)), &outcome.last_picture) {
                    _ if unscored.is_some() => None,
                    (_, None) => Some((shown + 1.0 + scored) / 2.0),
                    (Some(rivals), _) => Some(
                        1.0 + (shown - 1.0) * rivals.values().filter_map(Tally::mean).sum::<f64>()
                            / rivals.len() as f64,
                    ),
                    (None, _) => (shown == 1.0).then_some(1.0),
                };
                let condition = outcome.condition.map(Condition::name);
                means.add(Slot { condition, ..Slot::overall(&measure, subject) }, unit, rank);
            }
        }
        means.metrics("votes")
    }
}
