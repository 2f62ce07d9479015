//! What the service must remember, behind one lock.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use viva_stats::{Schedule, SeededRng};

use super::blind_view::{Phase, Refusal};
use super::live_battle::LiveBattle;
use super::rate_limiter::RateLimiter;
use super::recorded::Seen;
use crate::leaderboard::Ranking;
use crate::votes::Vote;

const MAX_BATTLES: usize = 5000;
const MAX_ANSWERING: usize = 1000;
/// A visitor's oldest battle makes way for one beyond these.
const BATTLES_PER_VISITOR: usize = 8;
const LIFETIME: Duration = Duration::from_secs(24 * 3600);

pub(super) struct ServiceState {
    pub schedule: Schedule,
    pub rng: SeededRng,
    pub live_battles: HashMap<String, Arc<LiveBattle>>,
    pub votes: Vec<Vote>,
    /// With the number of votes from which it was made.
    pub ranking: Option<(usize, Arc<Ranking>)>,
    /// For each voter.
    pub seen: HashMap<String, Seen>,
    pub prompts: RateLimiter,
    pub requests: RateLimiter,
    /// For each contestant, until when it is left out because it is out of order.
    pub cooldowns: Vec<Instant>,
    pub is_spent: bool,
}

impl ServiceState {
    /// Forgets old battles, so that one more fits.
    pub fn make_room(&mut self, voter: &str) -> Result<(), Refusal> {
        let is_busy = |live: &LiveBattle| !live.view.borrow().phase.is_settled();
        if self.live_battles.values().filter(|live| is_busy(live)).count() >= MAX_ANSWERING {
            return Err(Refusal::Crowded);
        }
        let is_over = |live: &LiveBattle| {
            matches!(live.view.borrow().phase, Phase::Failed { .. } | Phase::Voted { .. })
        };
        self.live_battles.retain(|_, live| {
            live.begun.elapsed() < LIFETIME && !(live.voter == voter && is_over(live))
        });
        let own = self.live_battles.values().filter(|live| live.voter == voter).count();
        if own >= BATTLES_PER_VISITOR || self.live_battles.len() >= MAX_BATTLES {
            let may_go = |live: &LiveBattle| {
                !is_busy(live) && (own < BATTLES_PER_VISITOR || live.voter == voter)
            };
            let spare = self.live_battles.iter().filter(|(_, live)| may_go(live));
            let oldest = spare
                .min_by_key(|(_, live)| (!is_over(live), live.begun))
                .map(|(id, _)| id.clone());
            self.live_battles.remove(&oldest.ok_or(Refusal::Crowded)?);
        }
        Ok(())
    }

    pub fn draw_pair(&mut self) -> Option<[usize; 2]> {
        let is_fit = |model: usize| self.cooldowns[model] <= Instant::now();
        let fit =
            self.schedule.draw(&mut self.rng, |first, second| is_fit(first) && is_fit(second));
        fit.or_else(|| self.schedule.draw(&mut self.rng, |_, _| true))
    }

    /// `pair` is `None` if one of its models is not being served now.
    pub fn count(&mut self, vote: Vote, pair: Option<[usize; 2]>) {
        if let Some(([first, second], score)) = pair.zip(vote.score()) {
            self.schedule.finish(first, second, score);
        }
        self.votes.push(vote);
    }
}
