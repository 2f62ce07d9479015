//! The store's own thread, so that SQLite never holds up a request or a page. It writes whatever has
//! gathered in one transaction.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use viva_store::{Digest, Place, RecordRow, RunLock, Store, StoreError};

use super::journal::{Journal, JournalOp, Recalled};
use crate::progress::Observer;

/// Records arrive in an order that scatters their index, so a long, fast run writes them in
/// bulk. One that a crash loses is made again from its stored replies.
const RECORD_DELAY: Duration = Duration::from_millis(250);

pub(crate) struct JournalWriter<'a> {
    observer: &'a dyn Observer,
    ops: mpsc::Sender<JournalOp>,
    /// How many records each transaction stored. It closes when the thread ends.
    stored: UnboundedReceiver<Result<u64, StoreError>>,
}

impl<'a> JournalWriter<'a> {
    /// `store` is a connection for the thread alone.
    pub fn start(
        store: Store,
        lock: RunLock,
        observer: &'a dyn Observer,
    ) -> Result<(Self, Journal), StoreError> {
        let ((ops, received), (reports, stored)) = (mpsc::channel(), unbounded_channel());
        let folder = store.folder().to_owned();
        let (records, records_stored, records_due) = (Vec::new(), 0, Instant::now());
        let thread = StoreThread { store, lock, records, records_stored, records_due, reports };
        let started = std::thread::Builder::new().spawn(move || thread.run(&received));
        started.map_err(|error| StoreError::Unusable { folder, cause: error.to_string() })?;
        let sender = ops.clone();
        Ok((Self { observer, ops, stored }, Journal(Box::new(move |op| drop(sender.send(op))))))
    }

    /// Reports progress until the store fails or is closed.
    pub async fn watch(&mut self) -> Result<(), StoreError> {
        while let Some(count) = self.stored.recv().await {
            self.observer.items_stored(count?);
        }
        Ok(())
    }

    /// Stores all that is still waiting.
    pub async fn close(mut self) -> Result<(), StoreError> {
        let _ = self.ops.send(JournalOp::Close);
        self.watch().await
    }
}

struct StoreThread {
    store: Store,
    lock: RunLock,
    records: Vec<RecordRow>,
    records_stored: usize,
    records_due: Instant,
    /// Dropped last, so that the lock is free by the time that the end is known.
    reports: UnboundedSender<Result<u64, StoreError>>,
}

impl StoreThread {
    fn run(mut self, received: &mpsc::Receiver<JournalOp>) {
        loop {
            let first = match self.records.is_empty() {
                true => Some(received.recv().unwrap_or(JournalOp::Close)),
                false => received.recv_timeout(self.records_due - Instant::now()).ok(),
            };
            let ops = Vec::from_iter(first.into_iter().chain(received.try_iter()));
            let is_last = ops.iter().any(|op| matches!(op, JournalOp::Close));
            match self.carry_out(ops, is_last) {
                Err(error) => return drop(self.reports.send(Err(error))),
                Ok(()) if is_last => return,
                Ok(()) => {}
            }
        }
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
                JournalOp::WithStore(work) => work(&self.store, &self.lock),
                JournalOp::Close => {}
            }
        }
        let is_due = is_last
            || !flushers.is_empty()
            || Instant::now() >= self.records_due
            || self.records.len() > (self.records_stored / 64).min(4096);
        let records = if is_due { std::mem::take(&mut self.records) } else { Vec::new() };
        if !entries.is_empty() || !records.is_empty() {
            let numbers = self.store.append(&self.lock, &entries, &records)?;
            keepers
                .into_iter()
                .zip(numbers)
                .for_each(|(done, number)| done.send(number).unwrap_or_default());
        }
        if !records.is_empty() {
            self.records_stored += records.len();
            self.records_due = Instant::now() + RECORD_DELAY;
            let _ = self.reports.send(Ok(records.len() as u64));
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
