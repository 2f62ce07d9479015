//! 95% intervals around a fit.

use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use super::fit::{Fit, add_square};
use crate::interval::{Estimate, Z, quantile};
use crate::rng::SeededRng;

/// For each contest, as in LMArena's `arena-rank`.
const RIDGE: f64 = 1e-5;
/// As a share of a player's own information. Among a million contests, the ridge would otherwise
/// pass for knowledge of a newcomer.
const MOST_RIDGE: f64 = 0.002;
/// With fewer wins and losses, a player's results say too little about their own spread: if all
/// are ties, they have none. The interval is then at least what the model itself implies.
const FEWEST_DECISIVE: u64 = 10;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Intervals {
    Sandwich,
    Bootstrap { rounds: u32, seed: u64 },
}

/// Reads parameters as they are reported: a strength from its reference player's, or else from its
/// league's mean.
struct Scale<'a> {
    fit: &'a Fit<'a>,
    references: &'a [Option<usize>],
}

impl Scale<'_> {
    fn read(&self, parameters: &[f64]) -> Vec<f64> {
        let components = self.fit.components;
        let mean = |members: &Vec<usize>| {
            members.iter().map(|&member| parameters[member]).sum::<f64>() / members.len() as f64
        };
        let means = Vec::from_iter(components.members.iter().map(mean));
        let origin = |index: usize| match self.references.get(index) {
            Some(&Some(reference)) => parameters[reference],
            Some(None) => means[components.index[index]],
            None => 0.0,
        };
        parameters.iter().enumerate().map(|(index, value)| value - origin(index)).collect()
    }

    /// Half of each interval's width.
    fn half_widths(&self, covariance: &DMatrix<f64>) -> Vec<f64> {
        let size = covariance.nrows();
        let columns = covariance.as_slice().chunks(size.max(1));
        let halfway = Vec::from_iter(columns.map(|column| self.read(column)));
        let variance = |index: usize| {
            self.read(&Vec::from_iter(halfway.iter().map(|column| column[index])))[index]
        };
        (0..size).map(|index| Z * variance(index).max(0.0).sqrt()).collect()
    }
}

impl Intervals {
    pub(super) fn around(self, fit: &Fit<'_>, references: &[Option<usize>]) -> Vec<Estimate> {
        let scale = Scale { fit, references };
        let values = scale.read(fit.parameters.as_slice());
        let mut estimates = Vec::from_iter(values.iter().map(|&value| Estimate::exactly(value)));
        let bread = bread(fit);
        // What a penalty decides in the results' place is as uncertain as the prior for which it stands.
        let prior = DMatrix::from_diagonal(&fit.penalties());
        let sandwich = |score_covariance: DMatrix<f64>| {
            scale.half_widths(&(&bread * (score_covariance + &prior) * &bread))
        };
        let is_clustered = fit.contests.list.iter().any(|contest| contest.cluster.is_some());
        let mut floors = Vec::new();
        match self {
            Self::Sandwich if is_clustered => floors.push(sandwich(filling_by_cluster(fit))),
            Self::Sandwich => {}
            Self::Bootstrap { rounds, seed } => resample(&scale, rounds, seed, &mut estimates),
        }
        // A few clusters can agree by chance, and make things look surer than independence would.
        floors.extend(
            (self == Self::Sandwich || is_clustered).then(|| sandwich(score_covariance(fit))),
        );
        let implied = scale.half_widths(&bread).into_iter().zip(have_few_results(fit));
        floors.push(implied.map(|(reach, is_shaky)| if is_shaky { reach } else { 0.0 }).collect());
        for (index, estimate) in estimates.iter_mut().enumerate() {
            let reach = floors.iter().map(|half_widths| half_widths[index]).fold(0.0, f64::max);
            estimate.low = estimate.low.min(estimate.value - reach);
            estimate.high = estimate.high.max(estimate.value + reach);
        }
        estimates
    }
}

fn bread(fit: &Fit<'_>) -> DMatrix<f64> {
    let mut curvature = fit.curvature();
    let (size, ridge) = (curvature.nrows(), RIDGE * fit.weights.iter().sum::<f64>());
    (0..size).for_each(|index| {
        curvature[(index, index)] += ridge.min(MOST_RIDGE * curvature[(index, index)])
    });
    curvature.cholesky().map_or_else(|| DMatrix::identity(size, size), |factors| factors.inverse())
}

fn score_covariance(fit: &Fit<'_>) -> DMatrix<f64> {
    let mut score_covariance = DMatrix::zeros(fit.parameters.len(), fit.parameters.len());
    for contest in &fit.contests.list {
        let weight = contest.count as f64 * (contest.score - fit.chance(contest)).powi(2);
        add_square(&mut score_covariance, contest.terms(fit.contests.players), weight);
    }
    score_covariance
}

fn filling_by_cluster(fit: &Fit<'_>) -> DMatrix<f64> {
    let size = fit.parameters.len();
    let (mut score_covariance, mut clusters) = (DMatrix::zeros(size, size), 0.0_f64);
    for unit in fit.contests.units() {
        let mut slope = DVector::<f64>::zeros(size);
        for contest in unit {
            let surprise = contest.count as f64 * (contest.score - fit.chance(contest));
            let terms = contest.terms(fit.contests.players);
            terms.for_each(|(index, factor)| slope[index] += surprise * factor);
        }
        let terms = slope.iter().copied().enumerate().filter(|&(_, term)| term != 0.0);
        let terms = Vec::from_iter(terms);
        // An entry outside any cluster stands for that many independent contests.
        let copies = if unit[0].cluster.is_some() { 1.0 } else { unit[0].count as f64 };
        add_square(&mut score_covariance, terms.iter().copied(), 1.0 / copies);
        clusters += copies;
    }
    score_covariance * (clusters / (clusters - 1.0).max(1.0))
}

/// For each parameter.
fn have_few_results(fit: &Fit<'_>) -> Vec<bool> {
    let mut decisive = vec![0; fit.contests.players];
    for contest in fit.contests.list.iter().filter(|contest| contest.score != 0.5) {
        decisive[contest.first] += contest.count;
        decisive[contest.second] += contest.count;
    }
    let players = decisive.iter().zip(&fit.components.index);
    let players =
        players.map(|(&count, &league)| count < FEWEST_DECISIVE || !fit.are_bounded[league]);
    let are_few = decisive.iter().sum::<u64>() < 2 * FEWEST_DECISIVE;
    players.chain(std::iter::repeat_n(are_few, fit.contests.features())).collect()
}

/// Draws the independent units again and refits. Every player shares each round's draw.
fn resample(scale: &Scale<'_>, rounds: u32, seed: u64, estimates: &mut [Estimate]) {
    let (contests, factors) = (scale.fit.contests, scale.fit.factors());
    let copies = contests.units().map(|unit| unit[0].cluster.map_or(unit[0].count, |_| 1));
    let copies = Vec::from_iter(copies);
    let round = |round: u32| {
        let drawn = SeededRng::new(seed, "bootstrap", &round.to_string()).redrawn(&copies);
        let weights = contests.units().zip(drawn).flat_map(|(unit, drawn)| {
            unit.iter()
                .map(move |contest| (drawn * contest.cluster.map_or(1, |_| contest.count)) as f64)
        });
        scale.read(scale.fit.reweighted(weights.collect(), factors.as_ref()).parameters.as_slice())
    };
    let rounds: Vec<_> = (0..rounds).into_par_iter().map(round).collect();
    for (index, estimate) in estimates.iter_mut().enumerate() {
        let mut values = Vec::from_iter(rounds.iter().map(|round| round[index]));
        values.sort_by(f64::total_cmp);
        estimate.low = quantile(&values, 0.025).unwrap_or(estimate.value);
        estimate.high = quantile(&values, 0.975).unwrap_or(estimate.value);
    }
}
