//! Replies that other runs may reuse. Each run keeps its own copies, whatever happens here.

use jiff::Timestamp;
use rusqlite::{OptionalExtension, params};
use serde::Serialize;

use crate::call::Digest;
use crate::database::Store;
use crate::error::{Fault, StoreError};

/// What the cache holds of one model.
#[derive(Serialize)]
pub struct CacheUsage {
    pub model: String,
    pub replies: u64,
    pub bytes: u64,
    pub oldest: Timestamp,
    pub newest: Timestamp,
}

impl Store {
    /// A run never reuses its own entries: which of two equal requests came first is chance.
    pub fn cached_reply(&self, run: &str, key: &Digest) -> Result<Option<String>, StoreError> {
        self.attempt(|| {
            let query = "SELECT reply FROM cache WHERE key = ? AND run != ?";
            let mut statement = self.connection.prepare_cached(query)?;
            Ok(statement.query_row(params![key, run], |row| row.get(0)).optional()?)
        })
    }

    pub(crate) fn add_to_cache(
        &self,
        run: &str,
        key: &Digest,
        model: &str,
        reply: &str,
    ) -> Result<(), Fault> {
        self.connection
            .prepare_cached("INSERT OR REPLACE INTO cache VALUES (?, ?, ?, unixepoch(), ?)")?
            .execute(params![key, run, model, reply])?;
        Ok(())
    }

    pub fn cache(&self) -> Result<Vec<CacheUsage>, StoreError> {
        self.attempt(|| {
            let mut statement = self.connection.prepare(
                "SELECT model, count(*), sum(octet_length(reply)), min(created), max(created)
                 FROM cache GROUP BY model ORDER BY model",
            )?;
            let usage = |row: &rusqlite::Row<'_>| {
                let (model, replies, bytes, oldest, newest) =
                    <(String, i64, i64, i64, i64)>::try_from(row)?;
                let [oldest, newest] = [oldest, newest]
                    .map(|second| Timestamp::from_second(second).unwrap_or_default());
                let [replies, bytes] = [replies, bytes].map(i64::unsigned_abs);
                Ok(CacheUsage { model, replies, bytes, oldest, newest })
            };
            statement.query_and_then([], usage)?.collect()
        })
    }

    /// Removes the entries that match all that is given, and returns how many.
    pub fn prune_cache(
        &self,
        model: Option<&str>,
        before: Option<Timestamp>,
    ) -> Result<usize, StoreError> {
        self.attempt(|| {
            let removed = self.connection.execute(
                "DELETE FROM cache WHERE (?1 IS NULL OR model = ?1) AND (?2 IS NULL OR created <= ?2)",
                params![model, before.map(|before| before.as_second())],
            )?;
            // Shrinking the file would hold a running run up, and needs room for a copy. Without
            // it, the space is used again.
            if removed > 0 && !self.has_running_run()? {
                let _ = self.connection.execute_batch("VACUUM");
            }
            Ok(removed)
        })
    }
}
