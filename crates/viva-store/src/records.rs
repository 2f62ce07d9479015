//! Records: appended as they arrive, and read back a page at a time.

use std::collections::{BTreeMap, HashMap};

use rusqlite::{Row, params};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::call::Entry;
use crate::database::Store;
use crate::error::{Fault, StoreError};
use crate::lock::RunLock;
use crate::record::{Address, Record, Unscored};
use crate::runs::Run;
use crate::status::Counts;
use crate::suites::StoredSuite;

const PAGE: u32 = 512;

/// A run's records, in order of stage and position.
pub struct Records<'a, O> {
    /// `None` once there are no more pages.
    source: Option<(&'a Store, &'a str)>,
    before_stage: i64,
    after: (i64, i64),
    page: std::vec::IntoIter<Record<O>>,
}

impl<O> Records<'_, O> {
    pub fn none() -> Self {
        Self { source: None, before_stage: 0, after: (-1, 0), page: Vec::new().into_iter() }
    }
}

impl<O: DeserializeOwned> Iterator for Records<'_, O> {
    type Item = Result<Record<O>, StoreError>;

    fn next(&mut self) -> Option<Self::Item> {
        if let Some(record) = self.page.next() {
            return Some(Ok(record));
        }
        let (store, run) = self.source.take()?;
        let page: Result<Vec<Record<O>>, _> = store.attempt(|| {
            let mut statement = store.connection.prepare_cached(
                "SELECT * FROM records WHERE run = ? AND (stage, position) > (?, ?) AND stage < ?
                 ORDER BY stage, position LIMIT ?",
            )?;
            statement
                .query_and_then(
                    params![run, self.after.0, self.after.1, self.before_stage, PAGE],
                    record_of,
                )?
                .collect()
        });
        match page {
            Ok(page) => {
                self.after = page.last().map(|last| (last.stage as i64, last.position.into()))?;
                self.source = Some((store, run));
                self.page = page.into_iter();
                self.page.next().map(Ok)
            }
            Err(error) => Some(Err(error)),
        }
    }
}

/// A record as it is stored.
#[derive(Serialize, Deserialize)]
pub struct RecordRow {
    id: String,
    subject: String,
    /// JSON.
    outcome: String,
    unscored: Option<Unscored>,
    stage: usize,
    position: u32,
    is_measurement: bool,
}

impl RecordRow {
    pub fn of<O: Serialize>(record: Record<O>) -> Result<Self, StoreError> {
        let Record { mut id, mut subject, outcome, mut unscored, stage, position, is_measurement } =
            record;
        let secrets = viva_model::secrets::known();
        let outcome = secrets.to_json(&outcome).map_err(StoreError::Unwritable)?;
        let details = unscored.iter_mut().map(|cause| &mut cause.detail);
        details.chain([&mut id, &mut subject]).for_each(|text| secrets.redact(text));
        Ok(Self { id, subject, outcome, unscored, stage, position, is_measurement })
    }

    pub fn position(&self) -> u32 {
        self.position
    }
}

fn record_of<O: DeserializeOwned>(row: &Row<'_>) -> Result<Record<O>, Fault> {
    let text = |column| row.get::<_, String>(column);
    let unscored: Option<String> = row.get("unscored")?;
    Ok(Record {
        id: text("id")?,
        subject: text("subject")?,
        outcome: serde_json::from_str(&text("outcome")?)?,
        unscored: unscored.as_deref().map(serde_json::from_str).transpose()?,
        stage: row.get::<_, u32>("stage")? as usize,
        position: row.get("position")?,
        is_measurement: row.get("measurement")?,
    })
}

impl Store {
    pub fn records<'a, O>(&'a self, run: &'a str) -> Records<'a, O> {
        Records { source: Some((self, run)), before_stage: i64::MAX, ..Records::none() }
    }

    pub fn record<O: DeserializeOwned>(
        &self,
        run: &str,
        at: Address,
    ) -> Result<Option<Record<O>>, StoreError> {
        self.attempt(|| {
            let query = "SELECT * FROM records WHERE run = ? AND stage = ? AND position = ?";
            let mut statement = self.connection.prepare_cached(query)?;
            statement
                .query_and_then(params![run, at.stage, at.position], record_of)?
                .next()
                .transpose()
        })
    }

    /// Stores one person's answers about a scored item. `None` withdraws one; their others stay.
    pub fn mark(
        &self,
        run: &Run,
        at: Address,
        person: &str,
        answers: &BTreeMap<String, Option<bool>>,
    ) -> Result<(), StoreError> {
        self.attempt(|| {
            let transaction = self.write()?;
            let patch = serde_json::json!({"marks": {person: answers}}).to_string();
            transaction.execute(
                "UPDATE records SET outcome = json_patch(outcome, ?)
                 WHERE run = ? AND stage = ? AND position = ? AND unscored IS NULL",
                params![patch, run.id, at.stage, at.position],
            )?;
            transaction.execute("UPDATE runs SET changes = changes + 1 WHERE id = ?", [&run.id])?;
            Ok(transaction.commit()?)
        })
    }

    pub fn records_before<'a, O>(&'a self, run: &'a str, stage: usize) -> Records<'a, O> {
        Records { before_stage: stage as i64, ..self.records(run) }
    }

    /// The counts of a run's report, without reading its records.
    pub fn counts(&self, run: &Run) -> Result<Counts, StoreError> {
        if run.kind == <StoredSuite>::KIND {
            let mut counts = Counts::default();
            for member in self.members(&self.suite::<serde_json::Value>(run)?)? {
                counts += self.counts(&member)?;
            }
            return Ok(counts);
        }
        self.attempt(|| {
            let query =
                "SELECT count(*), count(unscored) FROM records WHERE run = ? AND measurement";
            let (done, unscored) =
                self.connection.query_row(query, [&run.id], |row| <(u32, u32)>::try_from(row))?;
            Ok(Counts {
                items: run.items,
                scored: (done - unscored).into(),
                unscored: unscored.into(),
                rejected: run.rejected,
            })
        })
    }

    /// For each position in a stage that has a record, whether that record is final. What a model
    /// rejected may have been the server's bad moment, and is tried again unless something has
    /// been built on it.
    pub fn settled(&self, run: &str, stage: usize) -> Result<HashMap<u32, bool>, StoreError> {
        self.attempt(|| {
            let mut statement = self.connection.prepare(
                "SELECT position, NOT (unscored ->> 'reason' IS ? OR measurement AND unscored ->> 'reason' IS ?)
                 FROM records WHERE run = ? AND stage = ?",
            )?;
            let parameters = params![Unscored::UNANSWERED, Unscored::UNANSWERABLE, run, stage as i64];
            Ok(statement.query_map(parameters, |row| row.try_into())?.collect::<Result<_, _>>()?)
        })
    }

    pub fn unanswered(&self, run: &str, stage: usize) -> Result<u32, StoreError> {
        self.attempt(|| {
            let query = "SELECT count(*) FROM records WHERE run = ? AND stage = ? AND unscored ->> 'reason' = ?";
            let parameters = params![run, stage as i64, Unscored::UNANSWERED];
            Ok(self.connection.query_row(query, parameters, |row| row.get(0))?)
        })
    }

    /// In an open run, the first position from which on there is no record and no call.
    pub fn positions_taken(&self, run: &str) -> Result<u32, StoreError> {
        self.attempt(|| {
            let query = "SELECT 1 + max(
                coalesce((SELECT max(position) FROM records WHERE run = ?1 AND stage = 0), -1),
                coalesce((SELECT max(turn) FROM calls WHERE run = ?1 AND stage = 0), -1))";
            Ok(self.connection.query_row(query, [run], |row| row.get(0))?)
        })
    }

    /// Returns the entries' numbers.
    pub fn append(
        &self,
        lock: &RunLock,
        entries: &[Entry],
        records: &[RecordRow],
    ) -> Result<Vec<i64>, StoreError> {
        self.attempt(|| {
            let transaction = self.write()?;
            let numbers = self.add(lock, entries, records)?;
            transaction.commit()?;
            Ok(numbers)
        })
    }

    /// Within a transaction.
    pub(crate) fn add(
        &self,
        lock: &RunLock,
        entries: &[Entry],
        records: &[RecordRow],
    ) -> Result<Vec<i64>, Fault> {
        let mut numbers = Vec::new();
        for entry in entries {
            numbers.push(self.add_call(lock.run(), entry)?);
            if let (Some(key), Some(reply)) = (&entry.cache_key, &entry.reply) {
                self.add_to_cache(lock.run(), key, &entry.model, reply)?;
            }
        }
        for record in records {
            self.connection
                .prepare_cached("INSERT OR REPLACE INTO records VALUES (?, ?, ?, ?, ?, ?, ?, ?)")?
                .execute(params![
                    lock.run(),
                    record.stage as i64,
                    record.position,
                    record.id,
                    record.subject,
                    record.is_measurement,
                    record.unscored.as_ref().map(serde_json::to_string).transpose()?,
                    record.outcome,
                ])?;
        }
        self.connection
            .prepare_cached("UPDATE runs SET changes = changes + 1 WHERE id = ?")?
            .execute([lock.run()])?;
        if !records.is_empty() {
            // Only an open run is added to while it counts as complete.
            let recount = "UPDATE runs SET items = (SELECT count(*) FROM records WHERE run = ?1 AND measurement)
                               WHERE id = ?1 AND complete";
            self.connection.prepare_cached(recount)?.execute([lock.run()])?;
        }
        Ok(numbers)
    }
}
