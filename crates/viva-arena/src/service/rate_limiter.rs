//! Limits on how often one visitor, or one address, may ask.

use std::collections::{HashMap, VecDeque};
use std::net::IpAddr;
use std::time::{Duration, Instant};

use super::Refusal;

const MINUTE: Duration = Duration::from_secs(60);
/// Whoever drops their cookie is a new visitor, so an address has a limit too. An office shares one.
const VISITORS_PER_ADDRESS: usize = 10;

pub(super) struct RateLimiter {
    per_minute: usize,
    recent: HashMap<String, VecDeque<Instant>>,
    swept: Instant,
}

impl RateLimiter {
    pub fn new(per_minute: usize) -> Self {
        Self { per_minute, recent: HashMap::new(), swept: Instant::now() }
    }

    /// Counts a request, unless it is one too many.
    pub fn admit(&mut self, visitor: &Visitor) -> Result<(), Refusal> {
        if self.swept.elapsed() > MINUTE {
            self.recent.retain(|_, times| times.back().is_some_and(|last| last.elapsed() < MINUTE));
            self.swept = Instant::now();
        }
        // Behind a proxy on this machine, loopback is everybody.
        let address = Some(visitor.address).filter(|address| !address.to_canonical().is_loopback());
        let address =
            address.map(|address| (address.to_string(), self.per_minute * VISITORS_PER_ADDRESS));
        let limits =
            Vec::from_iter(address.into_iter().chain([(visitor.voter.clone(), self.per_minute)]));
        for (key, limit) in &limits {
            let Some(times) = self.recent.get_mut(key) else { continue };
            while times.pop_front_if(|time| time.elapsed() >= MINUTE).is_some() {}
            if let Some(oldest) = times.front().filter(|_| times.len() >= *limit) {
                return Err(Refusal::TooFast(
                    MINUTE.saturating_sub(oldest.elapsed()).as_secs() + 1,
                ));
            }
        }
        limits
            .into_iter()
            .for_each(|(key, _)| self.recent.entry(key).or_default().push_back(Instant::now()));
        Ok(())
    }
}

#[derive(Clone)]
pub struct Visitor {
    /// As votes record it. It cannot be turned back into the cookie.
    pub(super) voter: String,
    pub(super) address: IpAddr,
}

impl Visitor {
    pub fn new(cookie: &str, address: IpAddr) -> Self {
        Self {
            voter: format!("arena_user_{}", &viva_files::sha256(cookie.as_bytes())[..16]),
            address,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn new_cookies_do_not_lift_the_limit_on_an_address() {
        let admitted = |address: &str| {
            let mut pace = RateLimiter::new(2);
            let visitors =
                (0..50).map(|cookie| Visitor::new(&cookie.to_string(), address.parse().unwrap()));
            visitors.filter(|visitor| pace.admit(visitor).is_ok()).count()
        };
        assert_eq!(["192.0.2.1", "127.0.0.1"].map(admitted), [20, 50]);
    }
}
