//! A run without a plan: a server adds its items as people ask for them.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use async_trait::async_trait;
use serde::Serialize;
use viva_model::{Listener, Model, ModelError};
use viva_store::{Answer, Place, Record, RecordRow, RunLock, Store, StoreError};

use crate::calls::{Call, CallContext, JournalWriter, ModelClient};
use crate::models::{CallRouter, ModelHandle, unplanned};
use crate::progress::Observer;

pub struct OpenRun {
    context: CallContext,
    clients: HashMap<String, ModelClient>,
    next_position: AtomicU32,
}

struct NoObserver;

impl Observer for NoObserver {
    fn stage_started(&self, _: &str, _: u64, _: u64) {}
    fn items_stored(&self, _: u64) {}
    fn stage_finished(&self) {}
}

impl OpenRun {
    /// Stores what `work` adds to the run, until it ends or the store fails.
    pub async fn host<T>(
        store: &Store,
        lock: &RunLock,
        clients: Vec<ModelClient>,
        work: impl AsyncFnOnce(Arc<Self>) -> T,
    ) -> Result<T, StoreError> {
        let (run, own) = (store.find(lock.run())?, Store::open(store.folder())?);
        // A person's work cannot be done again, as a model's can.
        own.write_through()?;
        let (mut writer, journal) = JournalWriter::start(own, lock.clone(), &NoObserver)?;
        let open = Self {
            context: CallContext::new(journal, run.max_cost, store.charged(&run.id)?, false)
                .open_ended(),
            clients: clients
                .into_iter()
                .map(|client| (client.model_config().name.clone(), client))
                .collect(),
            next_position: store.positions_taken(&run.id)?.into(),
        };
        let outcome = tokio::select! {
            outcome = work(Arc::new(open)) => outcome,
            Err(error) = writer.watch() => return Err(error),
        };
        writer.close().await.map(|()| outcome)
    }

    /// One that no other item has, now or before the run was resumed.
    pub fn new_position(&self) -> u32 {
        self.next_position.fetch_add(1, Relaxed)
    }

    /// For calls of the item at `position`. An error concerns its call alone.
    pub fn model<'a>(&'a self, position: u32, name: &'a str, role: &'a str) -> impl Model + 'a {
        let place = Place { stage: 0, turn: position, position, set: None };
        ModelHandle { router: Box::new(OpenItem { run: self, place }), name, role }
    }

    /// Returns once the record is on disk. It replaces any other at its position.
    pub async fn keep<O: Serialize>(&self, record: Record<O>) -> Result<(), ModelError> {
        let row =
            RecordRow::of(record).map_err(|error| ModelError::Unavailable(error.to_string()))?;
        self.context.journal.add_records(vec![row]);
        self.context.journal.flush().await
    }
}

struct OpenItem<'a> {
    run: &'a OpenRun,
    place: Place,
}

#[async_trait]
impl CallRouter for OpenItem<'_> {
    async fn call(
        &self,
        model: &str,
        role: &str,
        call: Call,
        listener: Option<Listener<'_>>,
    ) -> Result<Answer, ModelError> {
        let client = self.run.clients.get(model).ok_or_else(|| unplanned(model))?;
        self.run.context.call(client, (self.place, role), call, listener).await
    }
}
