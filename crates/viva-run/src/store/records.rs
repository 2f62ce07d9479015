//! Records: appended as they arrive, and read back a page at a time.

use std::collections::HashSet;

use rusqlite::{Row, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Claim, Fault, Run, Store, StoreError};
use crate::evaluation::Record;
use crate::report::Counts;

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
    pub(crate) fn none() -> Self {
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
        usage: serde_json::from_str(&text("usage")?)?,
    })
}

impl Store {
    pub fn records<'a, O>(&'a self, run: &'a str) -> Records<'a, O> {
        Records { source: Some((self, run)), before_stage: i64::MAX, ..Records::none() }
    }

    pub(crate) fn records_before<'a, O>(&'a self, run: &'a str, stage: usize) -> Records<'a, O> {
        Records { before_stage: stage as i64, ..self.records(run) }
    }

    /// The counts of a run's report, without reading its records.
    pub fn counts(&self, run: &Run) -> Result<Counts, StoreError> {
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

    /// The positions in a stage that have a record.
    pub(crate) fn positions(&self, run: &str, stage: usize) -> Result<HashSet<u32>, StoreError> {
        self.attempt(|| {
            let mut statement = self
                .connection
                .prepare("SELECT position FROM records WHERE run = ? AND stage = ?")?;
            Ok(statement
                .query_map(params![run, stage as i64], |row| row.get(0))?
                .collect::<Result<_, _>>()?)
        })
    }

    pub(crate) fn append<O: Serialize>(
        &self,
        claim: &Claim,
        records: &[Record<O>],
    ) -> Result<(), StoreError> {
        self.attempt(|| {
            let transaction = self.write()?;
            for record in records {
                transaction
                    .prepare_cached("INSERT INTO records VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)")?
                    .execute(params![
                        claim.run(),
                        record.stage as i64,
                        record.position,
                        record.id,
                        record.subject,
                        record.is_measurement,
                        record.unscored.as_ref().map(serde_json::to_string).transpose()?,
                        serde_json::to_string(&record.usage)?,
                        serde_json::to_string(&record.outcome)?,
                    ])?;
            }
            Ok(transaction.commit()?)
        })
    }
}
