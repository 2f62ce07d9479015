//! One model's place on a leaderboard.

use viva_stats::{Bounds, Estimate, Tally};

pub struct Row {
    pub model: String,
    pub rating: Estimate,
    /// The best and the worst that the intervals allow, within its group.
    pub places: [usize; 2],
    /// From 1. Models of different groups have never met, even through others.
    pub group: usize,
    /// Its wins, losses and ties against the model of each row.
    pub results: Vec<[u64; 3]>,
    pub elo: Option<Estimate>,
    pub unrated: u64,
    /// Its rating had it lost all its unrated battles, and had it won them.
    pub unrated_range: Option<[f64; 2]>,
}

impl Row {
    pub fn battles(&self) -> u64 {
        self.results.iter().flatten().sum()
    }

    /// From one of its results, without the ties.
    pub fn win_rate([wins, losses, _]: [u64; 3]) -> Option<Estimate> {
        Tally::of_share(wins, wins + losses).estimate(Bounds::UNIT)
    }
}
