//! When a model's next request may go: within the user's limits, and with fewer at once after
//! the server has asked for that.

use std::collections::VecDeque;
use std::num::NonZeroU32;
use std::time::Duration;

use tokio::sync::{Mutex, watch};
use tokio::time::{Instant, sleep_until};

const MINUTE: Duration = Duration::from_secs(60);
/// A server's first request goes alone for this long, so that a wrong key is refused once.
pub(crate) const PROBATION: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, Default)]
pub struct Limits {
    pub concurrency: Option<NonZeroU32>,
    pub requests_per_minute: Option<NonZeroU32>,
    pub tokens_per_minute: Option<NonZeroU32>,
}

pub(super) struct RateLimiter {
    limits: Limits,
    traffic: watch::Sender<LimiterState>,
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
    heeded: u64,
    /// Since the last reply.
    protests: u32,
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
        let traffic = LimiterState {
            in_flight: 0,
            allowed: f64::INFINITY,
            sent: 0,
            heeded: 0,
            protests: 0,
            resumes: Instant::now(),
            is_proven: !needs_proving,
            window: VecDeque::new(),
        };
        Self { limits, traffic: watch::Sender::new(traffic), queue: Mutex::new(Instant::now()) }
    }

    /// `tokens` count against the limit until the reply says how many there were.
    pub async fn admit(&self, tokens: impl FnOnce() -> u64) -> Permit<'_> {
        let Limits { concurrency, requests_per_minute, tokens_per_minute } = self.limits;
        let mut earliest = self.queue.lock().await;
        let mut traffic = self.traffic.subscribe();
        let is_free = traffic.wait_for(|traffic| traffic.is_proven || traffic.in_flight == 0);
        if tokio::time::timeout(PROBATION, is_free).await.is_err() {
            self.traffic.send_modify(|traffic| traffic.is_proven = true);
        }
        let has_room = |traffic: &LimiterState| {
            f64::from(traffic.in_flight + 1) <= traffic.allowed
                && concurrency.is_none_or(|most| traffic.in_flight < most.get())
        };
        let _ = traffic.wait_for(has_room).await;
        let resumes = traffic.borrow().resumes;
        if resumes > Instant::now() {
            sleep_until(resumes).await;
        }
        let tokens = tokens_per_minute.map(|limit| (tokens(), u64::from(limit.get())));
        while let Some(expiry) = tokens
            .and_then(|(tokens, limit)| traffic.borrow_and_update().crowded_until(tokens, limit))
        {
            tokio::select! {
                () = sleep_until(expiry) => {}
                _ = traffic.changed() => {}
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
        self.traffic.send_modify(|traffic| {
            number = traffic.sent;
            traffic.sent += 1;
            traffic.in_flight += 1;
            while traffic.window.pop_front_if(|sent| sent.at.elapsed() >= MINUTE).is_some() {}
            traffic.window.extend(tokens.map(|(tokens, _)| Sent {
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
        self.limiter.traffic.send_modify(|traffic| {
            (traffic.is_proven, traffic.protests) = (true, 0);
            traffic.allowed += 1.0 / traffic.allowed;
            let sent = traffic.window.iter_mut().rfind(|sent| sent.number == self.number);
            if let Some((sent, tokens)) = sent.zip(tokens) {
                sent.tokens = tokens;
            }
        });
    }

    pub fn protested(self, retry_after: Option<Duration>) {
        self.limiter.traffic.send_modify(|traffic| {
            // One protest may concern one request. Two in a row concern them all.
            traffic.protests = traffic.protests.saturating_add(1);
            if let Some(pause) = retry_after.filter(|_| traffic.protests > 1) {
                traffic.resumes = traffic.resumes.max(Instant::now() + pause.min(MINUTE));
            }
            if self.number >= traffic.heeded {
                traffic.allowed = (traffic.allowed.min(traffic.in_flight.into()) / 2.0).max(1.0);
                traffic.heeded = traffic.sent;
            }
        });
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        self.limiter.traffic.send_modify(|traffic| traffic.in_flight -= 1);
    }
}
