//! The chunks of a run that are with other machines. A chunk's row goes in the transaction that
//! stores its results, so they are stored once.

use rusqlite::params;

use super::{Claim, RecordRow, Store, StoreError};
use crate::abroad::{Recollection, Ticket};
use crate::calls::{Entry, Money};

impl Store {
    pub(crate) fn open_chunk(&self, ticket: &Ticket, lease: Money) -> Result<(), StoreError> {
        self.attempt(|| {
            let Ticket { chunk, run, queue, .. } = ticket;
            self.connection
                .prepare_cached("INSERT INTO chunks VALUES (?, ?, ?, ?)")?
                .execute(params![chunk, run, queue, lease.billionths()])?;
            Ok(())
        })
    }

    pub(crate) fn open_chunks(&self, run: &str) -> Result<Vec<Ticket>, StoreError> {
        self.attempt(|| {
            let query =
                "SELECT id, queue, lease > 0 FROM chunks WHERE run = ? AND queue IS NOT NULL";
            let ticket = |row: &rusqlite::Row<'_>| {
                let (chunk, queue, spends) = row.try_into()?;
                Ok(Ticket { run: run.to_owned(), chunk, queue, spends })
            };
            Ok(self
                .connection
                .prepare(query)?
                .query_map([run], ticket)?
                .collect::<Result<_, _>>()?)
        })
    }

    pub(crate) fn close_chunk(
        &self,
        claim: &Claim,
        ticket: &Ticket,
        entries: &[Entry],
        records: &[RecordRow],
    ) -> Result<(), StoreError> {
        self.attempt(|| {
            let transaction = self.write()?;
            if transaction.execute("DELETE FROM chunks WHERE id = ?", [&ticket.chunk])? > 0 {
                self.add(claim, entries, records)?;
            }
            Ok(transaction.commit()?)
        })
    }

    /// Its lease goes on counting against the budget.
    pub(crate) fn lose_chunk(&self, ticket: &Ticket) -> Result<(), StoreError> {
        self.attempt(|| {
            self.connection
                .execute("UPDATE chunks SET queue = NULL WHERE id = ?", [&ticket.chunk])?;
            Ok(self
                .connection
                .execute_batch("DELETE FROM chunks WHERE queue IS NULL AND lease = 0")?)
        })
    }

    /// The replies that an item has had.
    pub(crate) fn recollections(
        &self,
        run: &str,
        stage: usize,
        turn: u32,
    ) -> Result<Vec<Recollection>, StoreError> {
        self.attempt(|| {
            let mut statement = self.connection.prepare_cached(
                "SELECT request, reply FROM calls
                 WHERE run = ? AND stage = ? AND turn = ? AND reply IS NOT NULL",
            )?;
            let found = statement.query_map(params![run, stage as i64, turn], |row| {
                Ok(Recollection { turn, request: row.get(0)?, reply: row.get(1)? })
            })?;
            Ok(found.collect::<Result<_, _>>()?)
        })
    }
}
