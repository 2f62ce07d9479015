use std::ops::{Add, AddAssign, Sub};

use serde::{Deserialize, Serialize};
use viva_model::Tokens;

/// In dollars: for a million tokens, and for each call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Price {
    pub input: f64,
    pub cached_input: f64,
    pub output: f64,
    pub call: f64,
}

impl Price {
    pub fn in_dollars(&self, tokens: Option<Tokens>) -> Option<f64> {
        self.of(tokens).map(Money::dollars)
    }

    /// `None` if it depends on tokens that nobody counted.
    pub fn of(&self, tokens: Option<Tokens>) -> Option<Money> {
        let is_flat = self.input == 0.0 && self.output == 0.0;
        let tokens = tokens.or(is_flat.then(Tokens::default))?;
        let cached = tokens.cached_input.min(tokens.input);
        let millionths = (tokens.input - cached) as f64 * self.input
            + cached as f64 * self.cached_input
            + tokens.output as f64 * self.output;
        Some(Money::of_dollars(millionths / 1e6 + self.call))
    }
}

/// In billionths of a dollar, so that a sum does not depend on its order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Money(i64);

impl Money {
    pub const ZERO: Self = Self(0);

    pub fn of_dollars(dollars: f64) -> Self {
        Self::of_billionths(dollars * 1e9)
    }

    pub fn of_billionths(billionths: f64) -> Self {
        Self(billionths.round() as i64)
    }

    pub fn billionths(self) -> i64 {
        self.0
    }

    pub fn dollars(self) -> f64 {
        self.0 as f64 / 1e9
    }
}

impl Add for Money {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl AddAssign for Money {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sub for Money {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

/// What one request came to.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct RequestCost {
    pub tokens: Option<Tokens>,
    /// `None` if unknown.
    pub cost: Option<Money>,
    /// What counts against the budget: the cost, or else the most that it can be.
    pub charge: Money,
}
