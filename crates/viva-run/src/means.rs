//! Metrics that are means over items, for any subject and group.

use std::collections::HashMap;

use viva_stats::{Bounds, Clustered};

use crate::metric::{ALL, Metric};
use crate::view::Measure;

#[derive(Default)]
pub struct Means {
    units: HashMap<String, usize>,
    places: HashMap<[String; 5], usize>,
    cells: Vec<Cell>,
}

struct Cell {
    /// Still without figures.
    metric: Metric,
    bounds: Bounds,
    values: Clustered,
}

/// What a value counts towards.
#[derive(Clone, Copy)]
pub struct Slot<'a> {
    pub measure: &'a Measure,
    pub subject: &'a str,
    pub dimension: &'a str,
    pub group: &'a str,
    pub condition: Option<&'a str>,
}

impl<'a> Slot<'a> {
    pub fn overall(measure: &'a Measure, subject: &'a str) -> Self {
        Self { measure, subject, dimension: ALL, group: ALL, condition: None }
    }

    pub fn within(self, dimension: &'a str, group: &'a str) -> Self {
        Self { dimension, group, ..self }
    }
}

impl Means {
    /// The number by which `id` is known as an independent unit.
    pub fn unit(&mut self, id: &str) -> usize {
        let next = self.units.len();
        self.units
            .get(id)
            .copied()
            .unwrap_or_else(|| *self.units.entry(id.to_owned()).or_insert(next))
    }

    /// `None` is an unscored item.
    pub fn add(&mut self, slot: Slot<'_>, unit: usize, value: Option<f64>) {
        let Slot { measure, subject, dimension, group, condition } = slot;
        let key = [&*measure.name, subject, dimension, group, condition.unwrap_or_default()];
        let place = *self.places.entry(key.map(str::to_owned)).or_insert(self.cells.len());
        if place == self.cells.len() {
            let metric = Metric::new(&measure.name, subject, "", None, 0).within(dimension, group);
            let metric = Metric {
                better: measure.better,
                condition: condition.map(str::to_owned),
                ..metric
            };
            let bounds = Bounds { min: measure.min, max: measure.max };
            self.cells.push(Cell { metric, bounds, values: Clustered::default() });
        }
        let cell = &mut self.cells[place];
        match value {
            Some(value) => cell.values.add(unit, value),
            None => cell.metric.unscored += 1,
        }
    }

    /// In the order in which they first got a value. `n` counts items.
    pub fn metrics(self, method: &str) -> Vec<Metric> {
        let finished = |Cell { metric, bounds, values }: Cell| {
            let (estimate, n, missing) =
                (values.estimate(bounds), values.count(), metric.unscored as f64);
            let with = |bound: f64| (values.sum() + missing * bound) / (n as f64 + missing);
            Metric {
                unscored_range: (metric.unscored > 0).then(|| [bounds.min, bounds.max].map(with)),
                value: estimate.map(|estimate| estimate.value),
                low: estimate.map(|estimate| estimate.low),
                high: estimate.map(|estimate| estimate.high),
                n,
                method: method.to_owned(),
                ..metric
            }
        };
        self.cells.into_iter().map(finished).collect()
    }
}
