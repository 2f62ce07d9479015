//! Numbers in, numbers out: intervals, ranks with ties, and seeded draws.

mod draws;
mod interval;
mod rank;

pub use draws::Draws;
pub use interval::{Bounds, Estimate, Tally};
pub use rank::Place;
