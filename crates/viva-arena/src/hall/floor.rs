//! What a hall must remember, behind one lock.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use viva_stats::{Draws, Schedule};

use super::bout::Bout;
use super::pace::Pace;
use super::recorded::Seen;
use super::scene::{Phase, Refusal};
use crate::leaderboard::Ranking;
use crate::votes::Vote;

const MAX_BATTLES: usize = 5000;
const MAX_ANSWERING: usize = 1000;
/// A visitor's oldest battle makes way for one beyond these.
const BATTLES_PER_VISITOR: usize = 8;
const LIFETIME: Duration = Duration::from_secs(24 * 3600);

pub(super) struct Floor {
    pub schedule: Schedule,
    pub draws: Draws,
    pub bouts: HashMap<String, Arc<Bout>>,
    pub votes: Vec<Vote>,
    /// With the number of votes from which it was made.
    pub ranking: Option<(usize, Arc<Ranking>)>,
    /// For each voter.
    pub seen: HashMap<String, Seen>,
    pub prompts: Pace,
    pub requests: Pace,
    /// For each contestant, until when it is left out because it is out of order.
    pub rests: Vec<Instant>,
    pub is_spent: bool,
}

impl Floor {
    /// Forgets old battles, so that one more fits.
    pub fn make_room(&mut self, voter: &str) -> Result<(), Refusal> {
        let is_busy = |bout: &Bout| !bout.scene.borrow().phase.is_settled();
        if self.bouts.values().filter(|bout| is_busy(bout)).count() >= MAX_ANSWERING {
            return Err(Refusal::Crowded);
        }
        let is_over = |bout: &Bout| {
            matches!(bout.scene.borrow().phase, Phase::Failed { .. } | Phase::Voted { .. })
        };
        self.bouts.retain(|_, bout| {
            bout.begun.elapsed() < LIFETIME && !(bout.voter == voter && is_over(bout))
        });
        let own = self.bouts.values().filter(|bout| bout.voter == voter).count();
        if own >= BATTLES_PER_VISITOR || self.bouts.len() >= MAX_BATTLES {
            let may_go =
                |bout: &Bout| !is_busy(bout) && (own < BATTLES_PER_VISITOR || bout.voter == voter);
            let spare = self.bouts.iter().filter(|(_, bout)| may_go(bout));
            let oldest = spare
                .min_by_key(|(_, bout)| (!is_over(bout), bout.begun))
                .map(|(id, _)| id.clone());
            self.bouts.remove(&oldest.ok_or(Refusal::Crowded)?);
        }
        Ok(())
    }

    pub fn draw_pair(&mut self) -> Option<[usize; 2]> {
        let is_fit = |model: usize| self.rests[model] <= Instant::now();
        let fit =
            self.schedule.draw(&mut self.draws, |first, second| is_fit(first) && is_fit(second));
        fit.or_else(|| self.schedule.draw(&mut self.draws, |_, _| true))
    }

    /// `pair` is `None` if one of its models is not in this sitting.
    pub fn count(&mut self, vote: Vote, pair: Option<[usize; 2]>) {
        if let Some(([first, second], score)) = pair.zip(vote.score()) {
            self.schedule.finish(first, second, score);
        }
        self.votes.push(vote);
    }
}
