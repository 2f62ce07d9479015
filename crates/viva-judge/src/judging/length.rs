//! A win rate as it would be if both answers were equally long.

use viva_stats::{Contest, Contests, Estimate, Intervals};

/// Two parameters cannot be told from fewer.
const FEWEST_PAIRS: usize = 10;
/// A fit penalises its coefficients. In these units it leaves length free to explain all that it can.
const USUAL_LEAD: f64 = 4.0;

/// One model's pairs against any rival: its score, its lead in length, and the question.
#[derive(Default)]
pub(super) struct Lengths(Vec<Contest>);

impl Lengths {
    pub fn add(&mut self, question: usize, score: f64, [own, rival]: [f64; 2]) {
        let features = vec![(own - rival) / (own + rival + 1.0)];
        self.0.push(Contest {
            first: 0,
            second: 1,
            score,
            count: 1,
            features,
            cluster: Some(question),
        });
    }

    pub fn count(&self) -> u64 {
        self.0.len() as u64
    }

    /// A logistic regression of the score on the lead, read where the lead is 0.
    pub fn controlled(mut self) -> Option<Estimate> {
        let squares: f64 = self.0.iter().map(|contest| contest.features[0].powi(2)).sum();
        let usual_lead = (squares / self.0.len() as f64).sqrt().max(1e-9);
        self.0.iter_mut().for_each(|contest| contest.features[0] *= USUAL_LEAD / usual_lead);
        self.0.sort_by_key(|contest| contest.cluster);
        let contests =
            (self.0.len() >= FEWEST_PAIRS).then_some(Contests { players: 2, list: self.0 })?;
        let lead = contests.rate(Intervals::Sandwich, Some((1, 0.0))).players[0];
        Some(lead.map(|points| 1.0 / (1.0 + 10_f64.powf(-points / 400.0))))
    }
}
