//! How attempts reach the store, or a worker's memory.

use tokio::sync::oneshot;
use viva_model::ModelError;
use viva_store::{Digest, Entry, Place, RecordRow, RunLock, Store, StoreError};

use crate::progress::Stop;

type StoreWork = Box<dyn FnOnce(&Store, &RunLock) + Send>;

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
    WithStore(StoreWork),
    Close,
}

pub(crate) struct Journal(pub(super) Box<dyn Fn(JournalOp) + Send + Sync>);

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
        (self.0)(JournalOp::Records(records));
    }

    /// Returns once all records are stored.
    pub async fn flush(&self) -> Result<(), ModelError> {
        self.ask(JournalOp::Flush).await
    }

    /// Does any other work on the store, on the store's thread.
    pub async fn with_store<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Store, &RunLock) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, Stop> {
        let op = |to: oneshot::Sender<_>| {
            JournalOp::WithStore(Box::new(|store, lock| drop(to.send(work(store, lock)))))
        };
        Ok(self.ask(op).await??)
    }

    async fn ask<T>(
        &self,
        op: impl FnOnce(oneshot::Sender<T>) -> JournalOp,
    ) -> Result<T, ModelError> {
        let (sender, receiver) = oneshot::channel();
        (self.0)(op(sender));
        receiver.await.map_err(|_| ModelError::Withdrawn)
    }
}
