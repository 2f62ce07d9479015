//! A run's calls: its replies, and what they cost.

use rusqlite::{OptionalExtension, params};

use super::{Fault, Store, StoreError};
use crate::calls::{Digest, Entry, EntryKind, Money, Place};
use crate::usage::{Tally, Usage};

impl Store {
    pub(crate) fn own_reply(
        &self,
        run: &str,
        place: Place,
        request: &Digest,
    ) -> Result<Option<String>, StoreError> {
        self.attempt(|| {
            let mut statement = self.connection.prepare_cached(
                "SELECT reply FROM calls
                 WHERE run = ? AND stage = ? AND turn = ? AND request = ? AND reply IS NOT NULL",
            )?;
            let item = params![run, place.stage, place.turn, request];
            Ok(statement.query_row(item, |row| row.get(0)).optional()?)
        })
    }

    pub(super) fn add_call(&self, run: &str, entry: &Entry) -> Result<(), Fault> {
        let Entry { place, request, model, role, kind, bill, latency, reply, .. } = entry;
        self.connection
            .prepare_cached("INSERT INTO calls VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")?
            .execute(params![
                run,
                place.stage,
                place.turn,
                place.position,
                request,
                model,
                role,
                kind.name(),
                bill.tokens.map(|tokens| tokens.input as i64),
                bill.tokens.map(|tokens| tokens.output as i64),
                bill.cost.map(Money::billionths),
                bill.charge.billionths(),
                latency.map(|latency| latency.as_micros() as i64),
                reply,
            ])?;
        Ok(())
    }

    /// All that counts against a run's limit on cost.
    pub(crate) fn charged(&self, run: &str) -> Result<Money, StoreError> {
        self.attempt(|| {
            let query = "SELECT total(charge) FROM calls WHERE run = ?";
            Ok(Money::of_billionths(self.connection.query_row(query, [run], |row| row.get(0))?))
        })
    }

    /// For each model and role, in order of their names.
    pub(crate) fn usage(&self, run: &str) -> Result<Vec<Usage>, StoreError> {
        self.attempt(|| {
            let mut tallies = std::collections::BTreeMap::<(String, String), Tally>::new();
            let mut statement = self.connection.prepare(
                "SELECT model, role, kind, input_tokens, output_tokens, cost, charge, microseconds
                 FROM calls WHERE run = ?",
            )?;
            let mut rows = statement.query([run])?;
            while let Some(row) = rows.next()? {
                let count =
                    |column| row.get::<_, Option<i64>>(column).map(|n| n.map(i64::unsigned_abs));
                let money =
                    |column| count(column).map(|n| n.map(|n| Money::of_billionths(n as f64)));
                let tally = tallies.entry((row.get(0)?, row.get(1)?)).or_default();
                match row.get::<_, String>(2)? {
                    kind if kind == EntryKind::Failed.name() => {
                        tally.failed(money(6)?.unwrap_or_default());
                    }
                    kind if kind == EntryKind::Cached.name() => tally.cached(money(5)?),
                    _ => tally.answered(count(3)?.zip(count(4)?), money(5)?, count(7)?),
                }
            }
            Ok(tallies.into_iter().map(|((model, role), tally)| tally.usage(model, role)).collect())
        })
    }
}
