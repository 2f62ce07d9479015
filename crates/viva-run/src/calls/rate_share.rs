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

pub(crate) struct SharedRateLimiter {
    share: Share,
    bucket: Mutex<TokenBucket>,
}

struct TokenBucket {
    /// When the latest request may go.
    paid_until: Instant,
    /// Time that was waited for tokens which a reply did not use.
    credit: Duration,
}

impl SharedRateLimiter {
    pub fn new(share: Share) -> Self {
        Self {
            share,
            bucket: Mutex::new(TokenBucket { paid_until: Instant::now(), credit: Duration::ZERO }),
        }
    }

    fn bucket(&self) -> MutexGuard<'_, TokenBucket> {
        self.bucket.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) async fn wait(&self, tokens: u64) {
        let turn = {
            let (mut bucket, cost) = (self.bucket(), self.share.cost(tokens));
            let credited = bucket.credit.min(cost.saturating_sub(self.share.cost(0)));
            bucket.credit -= credited;
            bucket.paid_until = bucket.paid_until.max(Instant::now()) + (cost - credited);
            bucket.paid_until
        };
        tokio::time::sleep_until(turn).await;
    }

    pub(super) fn settle(&self, expected: u64, used: u64) {
        let (mut bucket, paid, due) =
            (self.bucket(), self.share.cost(expected), self.share.cost(used));
        bucket.credit += paid.saturating_sub(due);
        bucket.paid_until += due.saturating_sub(paid);
    }
}
