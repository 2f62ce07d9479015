//! When a model's next request may go: within the user's limits, and with fewer at once after
//! the server has asked for that.

use std::collections::VecDeque;
use std::num::NonZeroU32;
use std::time::Duration;

use tokio::sync::{Mutex, watch};
use tokio::time::{Instant, sleep_until};

const MINUTE: Duration = Duration::from_secs(60);
/// A server's first request goes alone for this long, so that a wrong key is refused once.
pub(crate) const FIRST_REPLY_WAIT: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, Default)]
pub struct Limits {
    pub concurrency: Option<NonZeroU32>,
    pub requests_per_minute: Option<NonZeroU32>,
    pub tokens_per_minute: Option<NonZeroU32>,
}

pub(super) struct RateLimiter {
    limits: Limits,
    state: watch::Sender<LimiterState>,
    /// Requests wait in order. It holds the earliest time for the next.
    queue: Mutex<Instant>,
}

struct LimiterState {
    in_flight: u32,
    /// How many may be in flight. It halves when the server protests, then grows by one for
    /// each round of replies.
    allowed: f64,
    sent: u64,
    /// Protests against requests before this one have been heeded already.
    handled_up_to: u64,
    /// Since the last reply.
    consecutive_429s: u32,
    /// Nothing goes before this.
    resumes: Instant,
    is_proven: bool,
    /// The last minute's requests.
    window: VecDeque<Sent>,
}

struct Sent {
    number: u64,
    at: Instant,
    tokens: u64,
}

/// A request in flight, until this is dropped.
pub(super) struct Permit<'a> {
    limiter: &'a RateLimiter,
    number: u64,
}

impl RateLimiter {
    pub fn new(limits: Limits, needs_proving: bool) -> Self {
        let state = LimiterState {
            in_flight: 0,
            allowed: f64::INFINITY,
            sent: 0,
            handled_up_to: 0,
            consecutive_429s: 0,
            resumes: Instant::now(),
            is_proven: !needs_proving,
            window: VecDeque::new(),
        };
        Self { limits, state: watch::Sender::new(state), queue: Mutex::new(Instant::now()) }
    }

    /// `tokens` count against the limit until the reply says how many there were.
    pub async fn admit(&self, tokens: impl FnOnce() -> u64) -> Permit<'_> {
        let Limits { concurrency, requests_per_minute, tokens_per_minute } = self.limits;
        let mut earliest = self.queue.lock().await;
        let mut state = self.state.subscribe();
        let is_free = state.wait_for(|state| state.is_proven || state.in_flight == 0);
        if tokio::time::timeout(FIRST_REPLY_WAIT, is_free).await.is_err() {
            self.state.send_modify(|state| state.is_proven = true);
        }
        let has_room = |state: &LimiterState| {
            f64::from(state.in_flight + 1) <= state.allowed
                && concurrency.is_none_or(|most| state.in_flight < most.get())
        };
        let _ = state.wait_for(has_room).await;
        let resumes = state.borrow().resumes;
        if resumes > Instant::now() {
            sleep_until(resumes).await;
        }
        let tokens = tokens_per_minute.map(|limit| (tokens(), u64::from(limit.get())));
        while let Some(expiry) = tokens
            .and_then(|(tokens, limit)| state.borrow_and_update().crowded_until(tokens, limit))
        {
            tokio::select! {
                () = sleep_until(expiry) => {}
                _ = state.changed() => {}
            }
        }
        if let Some(rate) = requests_per_minute {
            sleep_until(*earliest).await;
            // Measured from the planned time where that is close, so that a timer's lateness
            // does not lower the rate.
            let late = Instant::now().duration_since(*earliest).min(Duration::from_millis(2));
            *earliest = Instant::now() + (MINUTE / rate.get()).saturating_sub(late);
        }
        let mut number = 0;
        self.state.send_modify(|state| {
            number = state.sent;
            state.sent += 1;
            state.in_flight += 1;
            while state.window.pop_front_if(|sent| sent.at.elapsed() >= MINUTE).is_some() {}
            state.window.extend(tokens.map(|(tokens, _)| Sent {
                number,
                at: Instant::now(),
                tokens,
            }));
        });
        Permit { limiter: self, number }
    }
}

impl LimiterState {
    /// When to look again, if `tokens` more would pass the limit. A request that is larger than
    /// the limit has a minute to itself.
    fn crowded_until(&self, tokens: u64, limit: u64) -> Option<Instant> {
        let recent = || self.window.iter().filter(|sent| sent.at.elapsed() < MINUTE);
        let used: u64 = recent().map(|sent| sent.tokens).sum();
        recent()
            .next()
            .filter(|_| used > 0 && used + tokens > limit)
            .map(|oldest| oldest.at + MINUTE)
    }
}

impl Permit<'_> {
    pub fn answered(self, tokens: Option<u64>) {
        self.limiter.state.send_modify(|state| {
            (state.is_proven, state.consecutive_429s) = (true, 0);
            state.allowed += 1.0 / state.allowed;
            let sent = state.window.iter_mut().rfind(|sent| sent.number == self.number);
            if let Some((sent, tokens)) = sent.zip(tokens) {
                sent.tokens = tokens;
            }
        });
    }

    pub fn on_rate_limited(self, retry_after: Option<Duration>) {
        self.limiter.state.send_modify(|state| {
            // One protest may concern one request. Two in a row concern them all.
            state.consecutive_429s = state.consecutive_429s.saturating_add(1);
            if let Some(pause) = retry_after.filter(|_| state.consecutive_429s > 1) {
                state.resumes = state.resumes.max(Instant::now() + pause.min(MINUTE));
            }
            if self.number >= state.handled_up_to {
                state.allowed = (state.allowed.min(state.in_flight.into()) / 2.0).max(1.0);
                state.handled_up_to = state.sent;
            }
        });
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        self.limiter.state.send_modify(|state| state.in_flight -= 1);
    }
}
