//! Win rates from a few votes of people, sharpened with a judge's verdicts on many more battles.

use std::collections::BTreeMap;

use viva_run::Metric;
use viva_stats::{Bounds, Clustered, Observation, PpiEstimator};

use super::{Key, PEOPLE, VoteCounts, mean_score};

/// In standard errors: more than chance gives any of a hundred models.
const MOST_SKEW: f64 = 4.5;

/// From the first model's score to a model's own.
type AsOwn = fn(f64) -> f64;

fn sides<'a>(key: &Key<'a>) -> [(&'a str, AsOwn); 2] {
    [(key.models[0], |score| score), (key.models[1], |score| 1.0 - score)]
}

/// A battle counts once, with the mean of its votes, and a tie is half a win.
pub(super) fn of_people<'a>(humans: &VoteCounts<'a>) -> BTreeMap<&'a str, Clustered> {
    let mut rates = BTreeMap::<_, Clustered>::new();
    for (key, votes) in humans {
        sides(key).into_iter().for_each(|(model, own)| {
            rates.entry(model).or_default().add(key.question, own(mean_score(votes)))
        });
    }
    rates
}

/// For each judge that has verdicts beyond the votes, over the battles that it judged.
pub(super) fn win_rates(
    humans: &VoteCounts<'_>,
    judges: &[(&str, VoteCounts<'_>)],
    warnings: &mut Vec<String>,
) -> Vec<Metric> {
    let mut metrics = Vec::new();
    for (judge, verdicts) in
        judges.iter().filter(|(_, verdicts)| verdicts.keys().any(|key| !humans.contains_key(key)))
    {
        let mut battles = BTreeMap::<_, Vec<Observation<&str>>>::new();
        for (key, verdict) in verdicts {
            for ((model, own), rival) in sides(key).into_iter().zip(key.models.into_iter().rev()) {
                battles.entry(model).or_default().push(Observation {
                    stratum: rival,
                    cluster: key.question,
                    prediction: own(mean_score(verdict)),
                    label: humans.get(key).map(mean_score).map(own),
                });
            }
        }
        let mut models = BTreeMap::new();
        for (model, battles) in battles {
            let mut alone = Clustered::default();
            battles.iter().for_each(|battle| alone.add(battle.cluster, battle.prediction));
            match PpiEstimator::stratified(&battles, MOST_SKEW) {
Some(powered) => drop(models.insert(model, (powered, alone))),
None => warnings.push(format!(
                    "people seldom saw {model} against some of the rivals that {judge} judged it against, so its win rate is not corrected. Gather five votes against each"
                )),
}
        }
        if models.values().any(|(powered, _)| powered.skew() > MOST_SKEW) {
            warnings.push(format!(
                "the battles that people voted on are not a random sample of those that {judge} judged, so no win rate is corrected with it"
            ));
            continue;
        }
        let mut models = Vec::from_iter(
            models.into_iter().filter(|(_, (powered, _))| powered.labels.count() > 0),
        );
        let rate = |powered: &PpiEstimator| {
            powered.estimate(Bounds::UNIT).map_or(0.0, |estimate| estimate.value)
        };
        models.sort_by(|left, right| rate(&right.1.0).total_cmp(&rate(&left.1.0)));
        for (model, (powered, alone)) in models {
            let figures = [
                (
                    "win_rate_corrected",
                    "PPI++",
                    powered.estimate(Bounds::UNIT),
                    powered.labels.count(),
                ),
                (
                    "win_rate_people",
                    PEOPLE,
                    powered.labels.estimate(Bounds::UNIT),
                    powered.labels.count(),
                ),
                ("win_rate_judge", "judge", alone.estimate(Bounds::UNIT), alone.count()),
            ];
            metrics.extend(figures.map(|(name, method, estimate, n)| Metric {
                condition: Some((*judge).to_owned()),
                ..Metric::new(name, model, method, estimate, n)
            }));
        }
    }
    metrics
}
