//! What a run used of one model in one role.

use serde::{Deserialize, Serialize};

use crate::calls::Money;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    pub model: String,
    pub role: String,
    /// Requests that the model answered. Tokens, cost and latency are of these alone.
    pub calls: u64,
    /// `None` if the model never said.
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    /// `None` where the price or any call's tokens are unknown.
    pub cost_usd: Option<f64>,
    pub latency_median_s: Option<f64>,
    pub latency_p95_s: Option<f64>,
    /// Answered without a count of tokens.
    pub uncounted_calls: u64,
    /// Replies of other runs that were reused.
    pub cached_calls: u64,
    /// Requests that gave no usable reply.
    pub failed_calls: u64,
    /// The most that those can have cost besides.
    pub failed_cost_usd: Option<f64>,
}

#[derive(Default)]
pub(crate) struct Tally {
    usage: Usage,
    tokens: (u64, u64),
    cost: Money,
    lacks_cost: bool,
    has_cost: bool,
    failed_cost: Money,
    microseconds: Vec<u64>,
}

impl Tally {
    pub fn answered(
        &mut self,
        tokens: Option<(u64, u64)>,
        cost: Option<Money>,
        microseconds: Option<u64>,
    ) {
        self.usage.calls += 1;
        self.usage.uncounted_calls += u64::from(tokens.is_none());
        let (input, output) = tokens.unwrap_or_default();
        self.tokens = (self.tokens.0.saturating_add(input), self.tokens.1.saturating_add(output));
        self.add_cost(cost);
        self.microseconds.extend(microseconds);
    }

    /// Its cost is 0 if the model has a price.
    pub fn cached(&mut self, cost: Option<Money>) {
        self.usage.cached_calls += 1;
        self.has_cost |= cost.is_some();
    }

    pub fn failed(&mut self, charge: Money) {
        self.usage.failed_calls += 1;
        self.failed_cost += charge;
    }

    fn add_cost(&mut self, cost: Option<Money>) {
        self.lacks_cost |= cost.is_none();
        self.has_cost |= cost.is_some();
        self.cost += cost.unwrap_or_default();
    }

    pub fn usage(mut self, model: String, role: String) -> Usage {
        self.microseconds.sort_unstable();
        let percentile = |percent: usize| {
            let rank = (self.microseconds.len() * percent).div_ceil(100);
            Some(*self.microseconds.get(rank.checked_sub(1)?)? as f64 / 1e6)
        };
        let is_counted = self.usage.calls == 0 || self.usage.uncounted_calls < self.usage.calls;
        let is_priced = self.has_cost || self.failed_cost > Money::ZERO;
        Usage {
            model,
            role,
            input_tokens: is_counted.then_some(self.tokens.0),
            output_tokens: is_counted.then_some(self.tokens.1),
            cost_usd: (is_priced && !self.lacks_cost).then(|| self.cost.dollars()),
            latency_median_s: percentile(50),
            latency_p95_s: percentile(95),
            failed_cost_usd: is_priced.then(|| self.failed_cost.dollars()),
            ..self.usage
        }
    }
}
