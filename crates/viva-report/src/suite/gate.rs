//! Gates, and the rulings of those that set a floor or a ceiling. A gate that finds no figure fails.

use serde::{Deserialize, Serialize};

pub const QUALITY: &str = "quality";
pub(super) const COST: &str = "cost_usd";
pub(super) const UNSCORED: &str = "unscored_share";
pub(super) const LATENCIES: [&str; 2] = ["latency_median_s", "latency_p95_s"];
/// A report has these only if there was any such reply.
pub(super) const SHOWN_IF_ANY: [&str; 6] =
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
}
