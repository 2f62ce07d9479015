//! Which of a run's models can be told apart, and how widely its items spread them.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};
use viva_run::{ALL, Better, Measure, Metric};
use viva_stats::{Differences, spread};

/// Of the models that one method measured, by the headline metric.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Standings {
    pub metric: String,
    pub method: String,
    /// Best first.
    pub models: Vec<String>,
    pub pairs: Vec<Pair>,
    /// The standard deviation of the models' true figures, on the items that all of them scored.
    pub spread: Option<Interval>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pair {
    pub first: String,
    pub second: String,
    /// The first's figure less the second's.
    pub value: f64,
    pub low: f64,
    pub high: f64,
    /// As `compare` gives it for this pair alone.
    pub p: f64,
    pub distinguishable: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Interval {
    pub value: f64,
    pub low: f64,
    pub high: f64,
    pub n: u64,
}

/// Each subject's headline value for each id.
#[derive(Default)]
pub(crate) struct HeadlineScores {
    units: HashMap<u64, usize>,
    /// A sum and a count for each unit.
    columns: HashMap<String, Vec<(f64, f64)>>,
}

impl HeadlineScores {
    pub fn add(&mut self, subject: &str, id: &str, value: f64) {
        let next = self.units.len();
        let unit = *self.units.entry(short_hash(id)).or_insert(next);
        let column = self.columns.entry(subject.to_owned()).or_default();
        column.resize(column.len().max(unit + 1), (0.0, 0.0));
        column[unit] = (column[unit].0 + value, column[unit].1 + 1.0);
    }

    pub fn standings(mut self, measure: &Measure, metrics: &[Metric]) -> Vec<Standings> {
        let is_headline = |metric: &&Metric| metric.name == measure.name && metric.dimension == ALL;
        let mut headlines = Vec::from_iter(
            metrics.iter().filter(is_headline).filter(|metric| metric.value.is_some()),
        );
        let sign = if measure.better == Better::Higher { -1.0 } else { 1.0 };
        let place = |metric: &Metric| sign * metric.value.unwrap_or_default();
        headlines.sort_by(|left, right| {
            left.method.cmp(&right.method).then(place(left).total_cmp(&place(right)))
        });
        let of_method = |alike: &[&Metric]| {
            let models = Vec::from_iter(alike.iter().map(|metric| metric.subject.clone()));
            let columns = Vec::from_iter(models.iter().map(|model| self.take_means(model)));
            let range = measure.max - measure.min;
            Standings {
                metric: measure.name.clone(),
                method: alike[0].method.clone(),
                pairs: pairs(&models, &columns, range),
                spread: shared_spread(columns, range),
                models,
            }
        };
        let by_method = headlines.chunk_by(|left, right| left.method == right.method);
        by_method.filter(|alike| alike.len() > 1).map(of_method).collect()
    }

    /// NaN for a unit that the model lacks.
    fn take_means(&mut self, model: &str) -> Vec<f64> {
        let mut column = self.columns.remove(model).unwrap_or_default();
        column.resize(self.units.len(), (0.0, 0.0));
        column.into_iter().map(|(sum, count)| sum / count).collect()
    }
}

fn pairs(models: &[String], columns: &[Vec<f64>], range: f64) -> Vec<Pair> {
    let indices = (0..models.len())
        .flat_map(|first| (first + 1..models.len()).map(move |second| (first, second)));
    let pair = |(first, second): (usize, usize)| {
        let mut differences = Differences::default();
        let all = columns[first].iter().zip(&columns[second]).map(|(first, second)| first - second);
        all.filter(|difference| !difference.is_nan())
            .for_each(|difference| differences.add(difference));
        let estimate = differences.estimate(range)?;
        let p = differences.p_value(0.0, range);
        Some(Pair {
            first: models[first].clone(),
            second: models[second].clone(),
            value: estimate.value,
            low: estimate.low,
            high: estimate.high,
            p,
            distinguishable: p < LEVEL,
        })
    };
    indices.filter_map(pair).collect()
}

fn shared_spread(mut columns: Vec<Vec<f64>>, range: f64) -> Option<Interval> {
    let units = 0..columns.first()?.len();
    let is_shared =
        Vec::from_iter(units.map(|unit| columns.iter().all(|column| !column[unit].is_nan())));
    for column in &mut columns {
        let mut is_shared = is_shared.iter();
        column.retain(|_| is_shared.next() == Some(&true));
    }
    let estimate = spread(&columns, range)?;
    Some(Interval {
        value: estimate.value,
        low: estimate.low,
        high: estimate.high,
        n: columns[0].len() as u64,
    })
}

impl Standings {
    /// The places, from 1, of the models that the one at `index` cannot be told from.
    pub fn peers(&self, index: usize) -> Vec<usize> {
        let own = &self.models[index];
        let rivals =
            self.pairs.iter().filter(|pair| pair.distinguishable).filter_map(|pair| match own {
                own if *own == pair.first => Some(&pair.second),
                own => (*own == pair.second).then_some(&pair.first),
            });
        let rivals = Vec::from_iter(rivals);
        let others =
            (1..).zip(&self.models).filter(|(_, model)| *model != own && !rivals.contains(model));
        others.map(|(place, _)| place).collect()
    }

    pub fn summary(&self) -> String {
        let told = self.pairs.iter().filter(|pair| pair.distinguishable).count();
        let spread = self.spread.as_ref().map(|Interval { value, low, high, .. }| {
            format!(" The items spread the models by a standard deviation of {value:.3} ({low:.3} to {high:.3}).")
        });
        format!(
            "Pairs that differ beyond chance: {told} of {}.{}",
            self.pairs.len(),
            spread.unwrap_or_default()
        )
    }
}

/// A p-value under this is significant.
pub(crate) const LEVEL: f64 = 0.05;

pub(crate) fn short_hash(text: &str) -> u64 {
    u64::from_le_bytes(Sha256::digest(text).as_chunks().0[0])
}
