//! Attempts reach the store through one writer, which writes whatever has gathered in one transaction.

use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;
use viva_model::ModelError;
use viva_store::{Digest, Entry, Place, RecordRow, RunLock, Store, StoreError};

use crate::runner::Observer;

/// Records arrive in an order that scatters their index, so a long, fast run writes them in
/// bulk. One that a crash loses is made again from its stored replies.
const RECORD_DELAY: Duration = Duration::from_millis(250);

pub(super) enum Recalled {
    Own(String),
    Cached(String),
    Nothing,
}

pub(super) enum JournalOp {
    Recall {
        place: Place,
        request: Digest,
        cache_key: Option<Digest>,
        to: oneshot::Sender<Recalled>,
    },
    Keep(Box<Entry>, oneshot::Sender<i64>),
    Records(Vec<RecordRow>),
    Flush(oneshot::Sender<()>),
}

pub(crate) struct Journal(pub(super) mpsc::UnboundedSender<JournalOp>);

impl Journal {
    pub(super) async fn recall(
        &self,
        place: Place,
        request: Digest,
        cache_key: Option<Digest>,
    ) -> Result<Recalled, ModelError> {
        self.ask(|to| JournalOp::Recall { place, request, cache_key, to }).await
    }

    /// Returns its number once it is stored.
    pub(super) async fn keep(&self, entry: Entry) -> Result<i64, ModelError> {
        self.ask(|done| JournalOp::Keep(Box::new(entry), done)).await
    }

    /// They are stored together, and soon.
    pub fn add_records(&self, records: Vec<RecordRow>) {
        let _ = self.0.send(JournalOp::Records(records));
    }

    /// Returns once all records are stored.
    pub async fn flush(&self) -> Result<(), ModelError> {
        self.ask(JournalOp::Flush).await
    }

    async fn ask<T>(
        &self,
        op: impl FnOnce(oneshot::Sender<T>) -> JournalOp,
    ) -> Result<T, ModelError> {
        let (sender, receiver) = oneshot::channel();
        let _ = self.0.send(op(sender));
        receiver.await.map_err(|_| ModelError::Withdrawn)
    }
}

pub(crate) struct JournalWriter<'a> {
    store: &'a Store,
    lock: &'a RunLock,
    observer: &'a dyn Observer,
    ops: mpsc::UnboundedReceiver<JournalOp>,
    records: Vec<RecordRow>,
    records_stored: usize,
    records_due: Instant,
}

impl<'a> JournalWriter<'a> {
    pub fn new(store: &'a Store, lock: &'a RunLock, observer: &'a dyn Observer) -> (Self, Journal) {
        let (sender, ops) = mpsc::unbounded_channel();
        let (records, records_stored, records_due) = (Vec::new(), 0, Instant::now());
        (Self { store, lock, observer, ops, records, records_stored, records_due }, Journal(sender))
    }

    /// Works until the store fails.
    pub async fn serve(&mut self) -> StoreError {
        loop {
            let mut ops = Vec::new();
            tokio::select! {
                1.. = self.ops.recv_many(&mut ops, usize::MAX) => {}
                () = tokio::time::sleep_until(self.records_due), if !self.records.is_empty() => {}
                else => std::future::pending().await,
            }
            if let Err(error) = self.carry_out(ops, false) {
                return error;
            }
        }
    }

    /// Stores all that is still waiting.
    pub fn close(mut self) -> Result<(), StoreError> {
        let ops = std::iter::from_fn(|| self.ops.try_recv().ok()).collect();
        self.carry_out(ops, true)
    }

    fn carry_out(&mut self, ops: Vec<JournalOp>, is_last: bool) -> Result<(), StoreError> {
        let (mut entries, mut keepers, mut flushers) = (Vec::new(), Vec::new(), Vec::new());
        for op in ops {
            match op {
                JournalOp::Recall { place, request, cache_key, to } => {
                    let _ = to.send(self.recall(place, &request, cache_key)?);
                }
                JournalOp::Keep(entry, done) => {
                    entries.push(*entry);
                    keepers.push(done);
                }
                JournalOp::Records(records) => self.records.extend(records),
                JournalOp::Flush(done) => flushers.push(done),
            }
        }
        let is_due = is_last
            || !flushers.is_empty()
            || Instant::now() >= self.records_due
            || self.records.len() > (self.records_stored / 64).min(4096);
        let records = if is_due { std::mem::take(&mut self.records) } else { Vec::new() };
        if !entries.is_empty() || !records.is_empty() {
            let numbers = self.store.append(self.lock, &entries, &records)?;
            keepers
                .into_iter()
                .zip(numbers)
                .for_each(|(done, number)| done.send(number).unwrap_or_default());
        }
        if !records.is_empty() {
            self.records_stored += records.len();
            self.records_due = Instant::now() + RECORD_DELAY;
            self.observer.items_stored(records.len() as u64);
        }
        flushers.into_iter().for_each(|done| done.send(()).unwrap_or_default());
        Ok(())
    }

    fn recall(
        &self,
        place: Place,
        request: &Digest,
        cache_key: Option<Digest>,
    ) -> Result<Recalled, StoreError> {
        let run = self.lock.run();
        if let Some(reply) = self.store.own_reply(run, place, request)? {
            return Ok(Recalled::Own(reply));
        }
        let cached = cache_key.map(|key| self.store.cached_reply(run, &key)).transpose()?;
        Ok(cached.flatten().map_or(Recalled::Nothing, Recalled::Cached))
    }
}
