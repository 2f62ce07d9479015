//! Gates, and the rulings of those that set a floor or a ceiling. A gate that finds no figure fails.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use viva_run::{ALL, Better, Metric};

use super::card::{Card, Cell, Row};

pub const QUALITY: &str = "quality";
const COST: &str = "cost_usd";
const UNSCORED: &str = "unscored_share";
const LATENCIES: [&str; 2] = ["latency_median_s", "latency_p95_s"];
/// A report has these only if there was any such reply.
const SHOWN_IF_ANY: [&str; 6] =
    ["cut_short", "filtered", "empty", "asked_again", "unsolved", "crashed"];
/// What a gate can name besides the evaluations' own metrics.
pub const CARD_METRICS: [&str; 5] = [QUALITY, COST, UNSCORED, LATENCIES[0], LATENCIES[1]];

/// As the user wrote it. What it leaves out means all.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Gate {
    pub evaluation: Option<String>,
    pub model: Option<String>,
    pub metric: Option<String>,
    pub group: Option<String>,
    pub min: Option<f64>,
    pub max: Option<f64>,
    /// The whole interval must pass.
    pub strict: bool,
    pub no_regression: bool,
    pub margin: f64,
    /// The model that others must not fall behind.
    pub against: Option<String>,
}

/// One gate's ruling on one model in one evaluation.
#[derive(Serialize)]
pub struct Check {
    pub gate: String,
    pub evaluation: Option<String>,
    pub subject: Option<String>,
    pub verdict: GateVerdict,
    pub value: Option<f64>,
    pub detail: String,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum GateVerdict {
    Passed,
    Failed,
    /// It needs a baseline, and the user asked for none.
    Skipped,
    Pending,
}

impl Check {
    /// The failure of an evaluation itself, which no gate has to ask about.
    pub(super) fn of_error(evaluation: &str, error: &str) -> Self {
        Self {
            gate: "has scores".to_owned(),
            evaluation: Some(evaluation.to_owned()),
            subject: None,
            verdict: GateVerdict::Failed,
            value: None,
            detail: error.to_owned(),
        }
    }

    /// The gate, with what it was applied to.
    pub fn title(&self) -> String {
        let subject = self.subject.iter().map(|subject| format!(" for {subject}"));
        let evaluation = self.evaluation.iter().map(|evaluation| format!(" in {evaluation}"));
        self.gate.clone() + &String::from_iter(subject.chain(evaluation))
    }
}

impl Gate {
    /// What is wrong with it on its own, with the remedy.
    pub fn flaw(&self) -> Option<&'static str> {
        let (has_bound, metric) = (self.min.or(self.max).is_some(), self.metric.as_deref());
        let is_of_card = metric.is_some_and(|metric| CARD_METRICS.contains(&metric));
        let flaws = [
            (
                has_bound == self.no_regression,
                "a gate has `min` or `max`, or else no_regression = true. Give it one of the two",
            ),
            (has_bound && metric.is_none(), "this gate bounds nothing. Give it a `metric`"),
            (
                self.min.iter().chain(&self.max).any(|bound| !bound.is_finite())
                    || self.min.zip(self.max).is_some_and(|(min, max)| min > max),
                "nothing can pass this gate. Give `min` a number that is not above `max`",
            ),
            (
                metric == Some(UNSCORED) && self.max.is_some_and(|max| max >= 1.0),
                "a share runs from 0 to 1, so this gate cannot fail. Write 0.05 for 5%",
            ),
            (!(0.0..=1.0).contains(&self.margin), "give `margin` a number from 0 to 1"),
            (
                has_bound && (self.margin > 0.0 || self.against.is_some()),
                "`margin` and `against` are for no_regression. Leave them out",
            ),
            (
                self.no_regression && (self.strict || self.group.is_some() || is_of_card),
                "no_regression tests items' scores, overall and in every group. Leave out `strict`, \
                 `group` and any metric of the card, or use `min` or `max`",
            ),
            (is_of_card && self.group.is_some(), "this metric has no groups. Leave `group` out"),
            (
                metric == Some(QUALITY) && self.evaluation.is_some(),
                "quality is of the whole suite. Leave `evaluation` out",
            ),
        ];
        flaws.into_iter().find_map(|(applies, flaw)| applies.then_some(flaw))
    }

    /// A reply from the cache has no latency.
    pub fn needs_fresh_replies(&self) -> bool {
        self.metric.as_deref().is_some_and(|metric| LATENCIES.contains(&metric))
    }

    pub fn covers(&self, evaluation: &str) -> bool {
        self.evaluation.as_deref().is_none_or(|own| own == evaluation)
    }

    /// A subject's name may end in a condition.
    pub(super) fn covers_subject(&self, subject: &str) -> bool {
        self.model.as_deref().is_none_or(|model| {
            subject
                .strip_prefix(model)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with(", "))
        })
    }

    fn describe(&self) -> String {
        let part = |before: &str, text: Option<String>| {
            text.map(|text| format!("{before}{text}")).unwrap_or_default()
        };
        let [min, max, margin] = [self.min, self.max, Some(self.margin).filter(|&it| it > 0.0)]
            .map(|number| number.map(|number| number.to_string()));
        if self.no_regression {
            let (metric, against) = (self.metric.clone(), self.against.clone());
            let parts = [part(" in ", metric), part(" beyond ", margin), part(" from ", against)];
            return format!("no regression{}", parts.concat());
        }
        let strictly = if self.strict { ", strictly" } else { "" };
        let parts = [part(" of ", self.group.clone()), part(" ≥ ", min), part(" ≤ ", max)];
        format!("{}{}{strictly}", self.metric.as_deref().unwrap_or_default(), parts.concat())
    }

    pub(super) fn check(&self, verdict: GateVerdict, detail: String) -> Check {
        let (evaluation, subject) = (self.evaluation.clone(), self.model.clone());
        Check { gate: self.describe(), evaluation, subject, verdict, value: None, detail }
    }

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
