//! The submitter's budget. Money that is leased counts as spent until its chunk is back, so the
//! workers together cannot pass the run's limit.

use viva_store::Money;

use super::messages::{ChunkResponse, Lease};

pub(super) struct LeaseBudget {
    /// Neither spent nor leased.
    left: Money,
    /// Seen in this stage.
    largest_hold: Money,
    spent: Money,
    items: u64,
}

impl LeaseBudget {
    pub fn new(left: Money) -> Self {
        Self { left, largest_hold: Money::ZERO, spent: Money::ZERO, items: 0 }
    }

    /// `None` if the chunk must wait for others to bring money back. A lease is small, because a
    /// lost one is forfeit. The first is nothing, and its chunk returns with what it would need.
    pub fn lease(&mut self, items: usize, desks: usize, is_alone: bool) -> Option<Lease> {
        let usual = self.spent.dollars() / self.items.max(1) as f64;
        let holds = self.largest_hold.dollars() * items.min(desks) as f64;
        let wanted = Money::of_dollars(1.5 * usual * items as f64 + holds).max(self.largest_hold);
        let is_last = wanted >= self.left;
        if is_last && !is_alone {
            return None;
        }
        let amount = wanted.min(self.left).max(Money::ZERO);
        self.left = self.left - amount;
        Some(Lease { amount, is_last })
    }

    pub fn take_back(&mut self, lease: Lease, results: &ChunkResponse) {
        let spent = results.entries.iter().fold(Money::ZERO, |sum, entry| sum + entry.bill.charge);
        self.left = self.left + lease.amount - spent;
        self.largest_hold = self.largest_hold.max(results.largest_hold);
        self.spent += spent;
        self.items += results.records.len() as u64;
    }
}
