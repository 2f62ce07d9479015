use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};
use rand_distr::{Binomial, Distribution};
use sha2::{Digest, Sha256};

/// Random numbers that depend on a seed, a purpose and an item's id, and on nothing else.
///
/// Stored runs are resumed from these numbers, so they must never change. That is why ranges
/// and shuffles are derived here: `rand` may change its own between releases.
pub struct SeededRng(ChaCha8Rng);

/// Puts `items` in the seed's order and keeps the first `limit`, so that a smaller sample is part
/// of a larger one.
pub fn sample<T>(items: &mut Vec<T>, seed: u64, limit: Option<usize>, id: impl Fn(&T) -> &str) {
    items.sort_by_cached_key(|item| SeededRng::new(seed, "order", id(item)).word());
    items.truncate(limit.unwrap_or(usize::MAX));
}

impl SeededRng {
    pub fn new(seed: u64, purpose: &str, id: &str) -> Self {
        let key = Sha256::new()
            .chain_update(seed.to_le_bytes())
            .chain_update(purpose)
            .chain_update([0])
            .chain_update(id)
            .finalize();
        Self(ChaCha8Rng::from_seed(key.into()))
    }

    pub fn word(&mut self) -> u64 {
        self.0.next_u64()
    }

    /// A seed for a model's sampling. Some servers take only 31 bits.
    pub fn seed(&mut self) -> u32 {
        (self.word() >> 33) as u32
    }

    /// A number in `0..bound`, or 0 when `bound` is 0.
    pub fn below(&mut self, bound: usize) -> usize {
        ((u128::from(self.word()) * bound as u128) >> 64) as usize
    }

    /// A number in `[0, 1)`.
    pub fn unit(&mut self) -> f64 {
        (self.word() >> 11) as f64 / (1u64 << 53) as f64
    }

    /// An index, drawn in proportion to its weight. `None` if no weight is positive.
    pub fn weighted(&mut self, weights: &[f64]) -> Option<usize> {
        let mut left = self.unit() * weights.iter().sum::<f64>();
        let is_hit = |weight: &f64| {
            left -= weight;
            left < 0.0
        };
        weights.iter().position(is_hit).or_else(|| weights.iter().rposition(|&weight| weight > 0.0))
    }

    /// How often each kind comes up when all the things that `counts` counts are drawn again, with
    /// replacement. Unlike the other draws this may change between releases, so nothing stored
    /// may rest on it.
    pub(crate) fn redrawn(&mut self, counts: &[u64]) -> Vec<u64> {
        let mut pool: u64 = counts.iter().sum();
        let mut left = pool;
        let redraw = |&count: &u64| {
            let binomial = Binomial::new(left, count as f64 / pool.max(1) as f64);
            let drawn = binomial.map_or(0, |binomial| binomial.sample(&mut self.0));
            (left, pool) = (left - drawn, pool - count);
            drawn
        };
        counts.iter().map(redraw).collect()
    }

    pub fn shuffle<T>(&mut self, values: &mut [T]) {
        for last in (1..values.len()).rev() {
            values.swap(last, self.below(last + 1));
        }
    }

    /// `0..len` in random order, at a cost that grows only with how many are taken.
    pub fn permutation(&mut self, len: usize) -> impl Iterator<Item = usize> {
        let mut moved = std::collections::HashMap::new();
        (0..len).map(move |next| {
            let pick = next + self.below(len - next);
            let displaced = moved.remove(&next).unwrap_or(next);
            if pick == next { displaced } else { moved.insert(pick, displaced).unwrap_or(pick) }
        })
    }
}
