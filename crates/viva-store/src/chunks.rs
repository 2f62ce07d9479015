//! The chunks of a run that are with other machines. A chunk's row goes in the transaction that
//! stores its results, so they are stored once.

use rusqlite::params;
use serde::{Deserialize, Serialize};

use crate::call::{Digest, Entry};
use crate::database::Store;
use crate::error::StoreError;
use crate::lock::RunLock;
use crate::price::Money;
use crate::records::RecordRow;

/// Names a chunk.
#[derive(Clone, Serialize, Deserialize)]
pub struct ChunkRef {
    pub run: String,
    pub chunk: String,
    pub queue: String,
    /// It carries money, so once begun it must not be begun again.
    pub spends: bool,
}

/// A reply that an item had before it was put aside.
#[derive(Serialize, Deserialize)]
pub struct SavedReply {
    pub turn: u32,
    pub request: Digest,
    pub reply: String,
}

impl Store {
    pub fn open_chunk(&self, chunk_ref: &ChunkRef, lease: Money) -> Result<(), StoreError> {
        self.attempt(|| {
            let ChunkRef { chunk, run, queue, .. } = chunk_ref;
            self.connection
                .prepare_cached("INSERT INTO chunks VALUES (?, ?, ?, ?)")?
                .execute(params![chunk, run, queue, lease.billionths()])?;
            Ok(())
        })
    }

    pub fn open_chunks(&self, run: &str) -> Result<Vec<ChunkRef>, StoreError> {
        self.attempt(|| {
            let query =
                "SELECT id, queue, lease > 0 FROM chunks WHERE run = ? AND queue IS NOT NULL";
            let chunk_ref = |row: &rusqlite::Row<'_>| {
                let (chunk, queue, spends) = row.try_into()?;
                Ok(ChunkRef { run: run.to_owned(), chunk, queue, spends })
            };
            Ok(self
                .connection
                .prepare(query)?
                .query_map([run], chunk_ref)?
                .collect::<Result<_, _>>()?)
        })
    }

    pub fn close_chunk(
        &self,
        lock: &RunLock,
        chunk_ref: &ChunkRef,
        entries: &[Entry],
        records: &[RecordRow],
    ) -> Result<(), StoreError> {
        self.attempt(|| {
            let transaction = self.write()?;
            if transaction.execute("DELETE FROM chunks WHERE id = ?", [&chunk_ref.chunk])? > 0 {
                self.add(lock, entries, records)?;
            }
            Ok(transaction.commit()?)
        })
    }

    /// Its lease goes on counting against the budget.
    pub fn lose_chunk(&self, chunk_ref: &ChunkRef) -> Result<(), StoreError> {
        self.attempt(|| {
            self.connection
                .execute("UPDATE chunks SET queue = NULL WHERE id = ?", [&chunk_ref.chunk])?;
            Ok(self
                .connection
                .execute_batch("DELETE FROM chunks WHERE queue IS NULL AND lease = 0")?)
        })
    }

    /// The replies that an item has had.
    pub fn saved_replies(
        &self,
        run: &str,
        stage: usize,
        turn: u32,
    ) -> Result<Vec<SavedReply>, StoreError> {
        self.attempt(|| {
            let mut statement = self.connection.prepare_cached(
                "SELECT request, reply FROM calls
                 WHERE run = ? AND stage = ? AND turn = ? AND reply IS NOT NULL",
            )?;
            let found = statement.query_map(params![run, stage as i64, turn], |row| {
                Ok(SavedReply { turn, request: row.get(0)?, reply: row.get(1)? })
            })?;
            Ok(found.collect::<Result<_, _>>()?)
        })
    }
}
