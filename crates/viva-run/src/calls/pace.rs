//! A share of a model's rate limits, leased with a chunk. Each request waits out its own cost in
//! time before it goes, so a share that passes to another chunk brings no burst with it.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::Limits;

/// In seconds.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Share {
    per_request: f64,
    per_token: f64,
}

impl Share {
    /// One of so many equal parts; `None` if there is no limit on rate.
    pub fn of(limits: Limits, parts: usize) -> Option<Self> {
        let interval = |limit: std::num::NonZeroU32| 60.0 * parts as f64 / f64::from(limit.get());
        limits.requests_per_minute.or(limits.tokens_per_minute).map(|_| Self {
            per_request: limits.requests_per_minute.map_or(0.0, interval),
            per_token: limits.tokens_per_minute.map_or(0.0, interval),
        })
    }

    fn cost(self, tokens: u64) -> Duration {
        const DAY: Duration = Duration::from_secs(86_400);
        let seconds = self.per_request.max(self.per_token * tokens as f64);
        Duration::try_from_secs_f64(seconds).map_or(DAY, |cost| cost.min(DAY))
    }
}

pub(crate) struct Pace {
    share: Share,
    ledger: Mutex<Ledger>,
}

struct Ledger {
    /// When the latest request may go.
    paid_until: Instant,
    /// Time that was waited for tokens which a reply did not use.
    credit: Duration,
}

impl Pace {
    pub fn new(share: Share) -> Self {
        Self {
            share,
            ledger: Mutex::new(Ledger { paid_until: Instant::now(), credit: Duration::ZERO }),
        }
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) async fn wait(&self, tokens: u64) {
        let turn = {
            let (mut ledger, cost) = (self.ledger(), self.share.cost(tokens));
            let credited = ledger.credit.min(cost.saturating_sub(self.share.cost(0)));
            ledger.credit -= credited;
            ledger.paid_until = ledger.paid_until.max(Instant::now()) + (cost - credited);
            ledger.paid_until
        };
        tokio::time::sleep_until(turn).await;
    }

    pub(super) fn settle(&self, expected: u64, used: u64) {
        let (mut ledger, paid, due) =
            (self.ledger(), self.share.cost(expected), self.share.cost(used));
        ledger.credit += paid.saturating_sub(due);
        ledger.paid_until += due.saturating_sub(paid);
    }
}
