//! Bradley-Terry ratings from contests between pairs of players.

mod contests;
mod elo;
mod fit;
mod graph;
mod intervals;
mod schedule;

use std::f64::consts::LN_10;

pub use self::contests::{Contest, Contests};
pub use self::elo::online_elo;
use self::fit::Fit;
use self::graph::Components;
pub use self::intervals::Intervals;
pub use self::schedule::Schedule;
use crate::interval::Estimate;

const MEAN_RATING: f64 = 1000.0;
const POINTS_PER_LOGIT: f64 = 400.0 / LN_10;

pub struct Ratings {
    /// In points, 400 of which are odds of ten to one.
    pub players: Vec<Estimate>,
    /// In logits, for each feature.
    pub coefficients: Vec<Estimate>,
    /// Players linked by a chain of contests share a league. Each league has its own scale, with a
    /// mean of 1000 unless it holds the anchor.
    pub league: Vec<usize>,
    /// Sets of players who took every point from the rest of their league. The likeliest ratings
    /// of such a league are infinite, so a weak prior holds them.
    pub unbeaten: Vec<Vec<usize>>,
    /// Likewise those who took none.
    pub winless: Vec<Vec<usize>>,
}

impl Contests {
    /// `anchor` is a player, and the rating that it is to have.
    pub fn rate(&self, intervals: Intervals, anchor: Option<(usize, f64)>) -> Ratings {
        let components = Components::of(self);
        let fit = Fit::of(self, &components, self.counts());
        let origin = |player: usize| {
            anchor.filter(|&(anchor, _)| components.index[anchor] == components.index[player])
        };
        let origins = Vec::from_iter((0..self.players).map(origin));
        let references = Vec::from_iter(origins.iter().map(|origin| Some(origin.as_ref()?.0)));
        let mut estimates = intervals.around(&fit, &references);
        let coefficients = estimates.split_off(self.players);
        let in_points = |(logits, origin): (Estimate, Option<(usize, f64)>)| {
            let start = origin.map_or(MEAN_RATING, |(_, rating)| rating);
            logits.map(|logit| start + POINTS_PER_LOGIT * logit)
        };
        let [unbeaten, winless] = components.extremes(self);
        let players = estimates.into_iter().zip(origins).map(in_points).collect();
        Ratings { players, coefficients, unbeaten, winless, league: components.index }
    }

    fn counts(&self) -> Vec<f64> {
        self.list.iter().map(|contest| contest.count as f64).collect()
    }

    fn features(&self) -> usize {
        self.list.first().map_or(0, |contest| contest.features.len())
    }

    /// The independent units: each cluster, and each entry that is in none.
    fn units(&self) -> impl Iterator<Item = &[Contest]> {
        self.list.chunk_by(|left, right| left.cluster.is_some() && left.cluster == right.cluster)
    }
}

impl Ratings {
    /// The best and the worst place in its league that a player's interval allows.
    pub fn places(&self, player: usize) -> [usize; 2] {
        let own = self.players[player];
        let is_rival =
            |&other: &usize| other != player && self.league[other] == self.league[player];
        let rivals = || (0..self.players.len()).filter(is_rival).map(|other| self.players[other]);
        [
            1 + rivals().filter(|rival| rival.low > own.high).count(),
            1 + rivals().filter(|rival| rival.high >= own.low).count(),
        ]
    }
}
