//! Several runs taken together. A suite is stored as a run that has no items of its own: it names
//! its members' runs, and its card is worked out from those whenever it is asked for.

mod card;
mod gate;
mod junit;
mod regression;
mod tables;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use self::card::{Card, Cell, Placed, Row};
pub use self::gate::{CARD_METRICS, Check, Gate, GateVerdict, QUALITY};
pub use self::junit::write_junit;
use crate::calls::Price;

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Suite {
    pub members: Vec<Member>,
    pub gates: Vec<Gate>,
}

impl Suite {
    pub const KIND: &str = "suite";
    pub(crate) const VERSION: u32 = 1;
}

/// One evaluation of a suite.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Member {
    pub name: String,
    pub run: String,
    /// Of all that decides its results, so that an unchanged one is resumed.
    pub fingerprint: String,
    /// The metric that stands for it on the card.
    pub headline: String,
    /// The run that it must not fall behind.
    pub baseline: Option<String>,
    pub concurrency: Option<u32>,
    /// By model, to say what replies from the cache would have cost.
    pub prices: BTreeMap<String, Price>,
}
