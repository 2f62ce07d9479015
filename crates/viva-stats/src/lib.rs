//! Numbers in, numbers out: intervals, paired tests, ranks with ties, and seeded draws.

mod draws;
mod interval;
mod paired;
mod rank;

pub use draws::Draws;
pub use interval::{Bounds, Estimate, Tally};
pub use paired::{Differences, corrected, spread};
pub use rank::Place;
