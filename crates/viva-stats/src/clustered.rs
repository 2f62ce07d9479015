//! Means of observations that come in clusters, such as the turns and votes of one question.

use std::collections::BTreeMap;

use crate::interval::{Bounds, Estimate, Tally};

/// Fewer labelled clusters say too little about how good the predictions are.
const FEWEST_LABELLED: usize = 10;
const FEWEST_IN_STRATUM: u64 = 5;

/// Every observation has the same weight, and the cluster is the independent unit.
#[derive(Clone, Debug, Default)]
pub struct Clustered {
    /// A sum and a count for each.
    clusters: BTreeMap<usize, (f64, f64)>,
}

impl Clustered {
    pub fn add(&mut self, cluster: usize, value: f64) {
        self.add_many(cluster, value, 1);
    }

    pub fn add_many(&mut self, cluster: usize, sum: f64, count: u64) {
        if count > 0 {
            let own = self.clusters.entry(cluster).or_default();
            *own = (own.0 + sum, own.1 + count as f64);
        }
    }

    pub fn count(&self) -> u64 {
        self.clusters.values().map(|(_, count)| count).sum::<f64>() as u64
    }

    pub fn sum(&self) -> f64 {
        self.clusters.values().map(|(sum, _)| sum).sum()
    }

    pub fn mean(&self) -> Option<f64> {
        (!self.clusters.is_empty()).then(|| self.sum() / self.count() as f64)
    }

    /// How far each cluster pulls the mean.
    fn influences(&self) -> impl Iterator<Item = (usize, f64)> {
        let (mean, total) = (self.mean().unwrap_or_default(), self.count() as f64);
        self.clusters
            .iter()
            .map(move |(&cluster, (sum, count))| (cluster, (sum - mean * count) / total))
    }

    /// That of the mean.
    fn variance(&self) -> f64 {
        self.influences().map(|(_, pull)| pull * pull).sum()
    }

    pub fn estimate(&self, bounds: Bounds) -> Option<Estimate> {
        Tally::of_mean(self.mean()?, self.variance(), self.clusters.len() as u64).estimate(bounds)
    }
}

/// The mean of a label that is known for a random sample, helped by a prediction that is known for
/// all: prediction-powered inference with power tuning (PPI++).
#[derive(Default)]
pub struct PpiEstimator {
    pub labels: Clustered,
    /// Of the labelled items.
    checked: Clustered,
    unchecked: Clustered,
}

pub struct Observation<S> {
    /// Labels are a random sample within each stratum, though some strata may have more than their share.
    pub stratum: S,
    pub cluster: usize,
    pub prediction: f64,
    pub label: Option<f64>,
}

impl PpiEstimator {
    /// Post-stratified: each stratum weighs as much as it does among all observations. If one has too few
    /// labels for that, all are pooled, unless the labels' shares are off by over `most_skew` standard errors.
    pub fn stratified<S: Ord>(observations: &[Observation<S>], most_skew: f64) -> Option<Self> {
        let (mut strata, mut pooled) = (BTreeMap::<_, Self>::new(), Self::default());
        for Observation { stratum, cluster, prediction, label } in observations {
            strata.entry(stratum).or_default().add(*cluster, *prediction, *label);
            pooled.add(*cluster, *prediction, *label);
        }
        let share = |stratum: &Self| {
            (stratum.checked.count() + stratum.unchecked.count()) as f64 / observations.len() as f64
        };
        let strata = Vec::from_iter(strata.values().map(|stratum| (share(stratum), stratum)));
        if strata.len() < 2 {
            return Some(pooled);
        } else if strata.iter().any(|(_, stratum)| stratum.labels.count() < FEWEST_IN_STRATUM) {
            let counts = strata.iter().map(|(share, stratum)| {
                (stratum.labels.count() as f64, share * pooled.labels.count() as f64)
            });
            return (misfit(&Vec::from_iter(counts)) <= most_skew).then_some(pooled);
        }
        let weighted = |part: fn(&Self) -> &Clustered| {
            // Where every item is labelled, the predictions on the two parts do not differ.
            let mean = |stratum: &Self| {
                part(stratum).mean().or(stratum.checked.mean()).unwrap_or_default()
            };
            let whole: f64 = strata.iter().map(|(share, stratum)| share * mean(stratum)).sum();
            let (mut weighted, total) = (Clustered::default(), part(&pooled).count() as f64);
            for (share, stratum) in &strata {
                // A stratum's own mean takes a degree of freedom.
                let own = part(stratum);
                let fitted = (1.0 + 1.0 / (own.clusters.len() as f64 - 1.0).max(1.0)).sqrt();
                for ((cluster, pull), (_, count)) in own.influences().zip(own.clusters.values()) {
                    weighted.add_many(
                        cluster,
                        whole * count + share * fitted * pull * total,
                        *count as u64,
                    );
                }
            }
            weighted
        };
        Some(Self {
            labels: weighted(|it| &it.labels),
            checked: weighted(|it| &it.checked),
            unchecked: weighted(|it| &it.unchecked),
        })
    }

    pub fn add(&mut self, cluster: usize, prediction: f64, label: Option<f64>) {
        label.inspect(|&label| self.labels.add(cluster, label));
        if label.is_some() { &mut self.checked } else { &mut self.unchecked }
            .add(cluster, prediction);
    }

    /// For each cluster, its pull on the predictions' gap between unlabelled and labelled items.
    fn gap_influences(&self) -> BTreeMap<usize, f64> {
        let mut influences = BTreeMap::from_iter(self.unchecked.influences());
        self.checked
            .influences()
            .for_each(|(cluster, pull)| *influences.entry(cluster).or_default() -= pull);
        influences
    }

    fn gap(&self) -> Option<f64> {
        Some(self.unchecked.mean()? - self.checked.mean()?)
    }

    /// In standard errors, how far the labelled items' predictions lie from the others'. It is small
    /// if the sample is random.
    pub fn skew(&self) -> f64 {
        let [checked, unchecked] = [&self.checked, &self.unchecked].map(|part| part.clusters.len());
        // A small sample can happen to have little spread, so each part also lends the other its own.
        let lent = |part: &Clustered| {
            part.variance()
                * part.clusters.len() as f64
                * (1.0 / checked as f64 + 1.0 / unchecked as f64)
        };
        let variance = lent(&self.checked).max(lent(&self.unchecked));
        let is_known = variance > 0.0 && checked.min(unchecked) >= 3 * FEWEST_LABELLED;
        self.gap().filter(|_| is_known).map_or(0.0, |gap| gap.abs() / variance.sqrt())
    }

    /// The predictions get the weight, from 0 to 1, that makes the interval narrowest. Useless ones
    /// get none, which leaves the labels' own interval.
    pub fn estimate(&self, bounds: Bounds) -> Option<Estimate> {
        let (influences, clusters) = (self.gap_influences(), self.labels.clusters.len());
        let variance: f64 = influences.values().map(|pull| pull * pull).sum();
        let covariance: f64 = self
            .labels
            .influences()
            .map(|(cluster, pull)| pull * influences.get(&cluster).unwrap_or(&0.0))
            .sum();
        let weight = (-covariance / variance).min(1.0);
        let Some(gap) = self.gap().filter(|_| covariance < 0.0 && clusters >= FEWEST_LABELLED)
        else {
            return self.labels.estimate(bounds);
        };
        let value = (self.labels.mean()? + weight * gap).clamp(bounds.min, bounds.max);
        let left = self.labels.variance() + 2.0 * weight * covariance + weight * weight * variance;
        // The weight was fitted to the same items.
        let fitted = clusters as f64 / (clusters - 1) as f64;
        Tally::of_mean(value, left.max(0.0) * fitted, clusters as u64).estimate(bounds)
    }
}

/// In standard errors, how far counts lie from those expected: the G-test, by Wilson and Hilferty's
/// approximation.
fn misfit(counts: &[(f64, f64)]) -> f64 {
    let seen = counts.iter().filter(|(count, _)| *count > 0.0);
    let g: f64 = seen.map(|(count, expected)| 2.0 * count * (count / expected).ln()).sum();
    let freedom = counts.len() as f64 - 1.0;
    let variance = 2.0 / (9.0 * freedom);
    ((g / freedom).cbrt() - 1.0 + variance) / variance.sqrt()
}
