//! Checks a gate's `min` and `max` against a card.

use std::collections::BTreeSet;

use viva_run::{ALL, Better, Metric};

use super::card::{Card, Cell, Row};
use super::gate::{
    CARD_METRICS, COST, Check, Gate, GateVerdict, LATENCIES, QUALITY, SHOWN_IF_ANY, UNSCORED,
};

impl Gate {
    /// Never empty.
    pub(super) fn bounds(&self, card: &Card) -> Vec<Check> {
        let name = self.metric.as_deref().unwrap_or_default();
        let rows = || card.models.iter().filter(|row| self.covers_subject(&row.subject));
        let mut checks = Vec::new();
        if name == QUALITY || (name == COST && self.evaluation.is_none()) {
            let of_row = |row: &Row| match name {
                QUALITY => self.on_figure(&row.subject, row.quality.as_ref()),
                _ => self.on_amount(&row.subject, row.cost_usd),
            };
            checks.extend(rows().map(of_row));
        } else {
            for (index, column) in card.evaluations.iter().enumerate() {
                let cells =
                    rows().filter_map(|row| Some((&*row.subject, row.cells[index].as_ref()?)));
                let own = match self.covers(&column.name) {
                    false => Vec::new(),
                    true if CARD_METRICS.contains(&name) => Vec::from_iter(
                        cells.map(|(subject, cell)| self.on_amount(subject, amount(cell, name))),
                    ),
                    true => self.on_figures(card, &column.name, cells.map(|(subject, _)| subject)),
                };
                // Those replies' absence is a share of none.
                let is_none = own.is_empty()
                    && self.covers(&column.name)
                    && SHOWN_IF_ANY.contains(&name)
                    && self.group.is_none();
                let own = match is_none {
                    true => Vec::from_iter(
                        rows()
                            .filter(|row| row.cells[index].is_some())
                            .map(|row| self.on_amount(&row.subject, Some(0.0))),
                    ),
                    false => own,
                };
                let own = own.into_iter().map(|check| match &column.gate_blockers[..] {
                    [blocker, ..]
                        if check.verdict == GateVerdict::Passed
                            && !CARD_METRICS.contains(&name) =>
                    {
                        Check { verdict: GateVerdict::Failed, detail: blocker.clone(), ..check }
                    }
                    _ => check,
                });
                let evaluation = Some(column.name.clone());
                checks.extend(own.map(|check| Check { evaluation: evaluation.clone(), ..check }));
            }
        }
        if checks.is_empty() {
            let covered = card.metrics.iter().filter(|placed| {
                placed.evaluation.as_deref().is_some_and(|evaluation| self.covers(evaluation))
            });
            let names =
                Vec::from_iter(BTreeSet::from_iter(covered.map(|placed| &*placed.entry.name)));
            let remedy = format!("Check its group and model; the metrics are {}", names.join(", "));
            checks.push(
                self.check(GateVerdict::Failed, format!("there is no such figure. {remedy}")),
            );
        }
        checks
    }

    /// If one of the evaluation's models has the figure, all must.
    fn on_figures<'a>(
        &self,
        card: &Card,
        evaluation: &str,
        models: impl Iterator<Item = &'a str>,
    ) -> Vec<Check> {
        let is_wanted = |metric: &&Metric| {
            let is_in_group = match &self.group {
                Some(group) => metric.group == *group,
                None => metric.dimension == ALL,
            };
            is_in_group && Some(&metric.name) == self.metric.as_ref()
        };
        let own =
            card.metrics.iter().filter(|placed| placed.evaluation.as_deref() == Some(evaluation));
        let figures = Vec::from_iter(own.map(|placed| &placed.entry).filter(is_wanted));
        let has_figure = |model: &str| figures.iter().any(|figure| figure.subject == model);
        // A judge's figures are none of the models'.
        let is_of_models = card.models.iter().any(|row| has_figure(&row.subject));
        let lacking = models.filter(|model| is_of_models && !has_figure(model));
        let covered = figures.iter().filter(|figure| self.covers_subject(&figure.subject));
        let checks = covered.map(|figure| self.on_figure(&figure.subject, Some(figure)));
        let is_none = self.metric.as_deref().is_some_and(|name| SHOWN_IF_ANY.contains(&name))
            && self.group.is_none();
        let lacking = lacking.map(|model| {
            if is_none { self.on_amount(model, Some(0.0)) } else { self.on_figure(model, None) }
        });
        checks.chain(lacking).collect()
    }

    fn on_figure(&self, subject: &str, figure: Option<&Metric>) -> Check {
        let Some((figure, value)) = figure.and_then(|figure| Some((figure, figure.value?))) else {
            return self.ruling(subject, None, "it has no such figure. See why with `viva show`");
        };
        let mut detail = format!("{value:.3}");
        let interval = figure.low.zip(figure.high).map(<[f64; 2]>::from);
        if let Some([low, high]) = interval {
            detail += &format!(" ({low:.3} to {high:.3})");
        }
        if figure.unscored > 0 {
            detail += &format!(", {} unscored", figure.unscored);
        }
        let mut check = self.ruling(subject, Some(value), &detail);
        let admits = |ends: [f64; 2]| ends.into_iter().all(|end| self.admits(end));
        // An item without a score must never help a figure to pass.
        let is_certain = figure.unscored_range.map_or(figure.unscored == 0, admits);
        if check.verdict == GateVerdict::Passed && !is_certain {
            check.verdict = GateVerdict::Failed;
            check.detail += ", which could take it past the bound. See why with `viva show`";
        }
        let is_beyond_chance = |chance: f64| match figure.better {
            Better::Higher => self.min.is_none() || figure.low.is_some_and(|low| low > chance),
            Better::Lower => self.max.is_none() || figure.high.is_some_and(|high| high < chance),
        };
        if check.verdict == GateVerdict::Passed && !figure.chance.is_none_or(is_beyond_chance) {
            check.verdict = GateVerdict::Failed;
            check.detail += ", which guessing could have given. Ask more questions";
        }
        if self.strict && !interval.is_some_and(admits) {
            check.verdict = GateVerdict::Failed;
        }
        check
    }

    fn on_amount(&self, subject: &str, amount: Option<f64>) -> Check {
        let detail = match (amount, self.metric.as_deref()) {
            (Some(amount), Some(COST)) => viva_store::dollars(amount),
            (Some(amount), _) => format!("{amount:.3}"),
            (None, Some(COST)) => "its cost is unknown. Give it a price in viva.toml".to_owned(),
            (None, _) => "none of its replies was timed. See why with `viva show`".to_owned(),
        };
        self.ruling(subject, amount, &detail)
    }

    fn ruling(&self, subject: &str, value: Option<f64>, detail: &str) -> Check {
        let passes = value.is_some_and(|value| self.admits(value));
        let verdict = if passes { GateVerdict::Passed } else { GateVerdict::Failed };
        Check { subject: Some(subject.to_owned()), value, ..self.check(verdict, detail.to_owned()) }
    }

    /// A mean that is at a bound but for rounding is at it.
    fn admits(&self, value: f64) -> bool {
        const ROUNDING: f64 = 1e-12;
        self.min.is_none_or(|min| value >= min - ROUNDING)
            && self.max.is_none_or(|max| value <= max + ROUNDING)
    }
}

fn amount(cell: &Cell, name: &str) -> Option<f64> {
    match name {
        COST => cell.cost_usd,
        UNSCORED => Some(cell.unscored_share),
        _ if name == LATENCIES[0] => cell.latency_median_s,
        _ => cell.latency_p95_s,
    }
}
