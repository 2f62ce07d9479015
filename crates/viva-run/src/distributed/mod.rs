//! A second way to attempt items: in chunks, on other machines. `dispatcher` is the submitter's
//! side and `worker` a worker's. How a chunk gets from one to the other is a [`WorkQueue`]'s affair.

mod dispatcher;
mod leases;
mod messages;
mod worker;

use async_trait::async_trait;
use viva_store::ChunkRef;

use crate::calls::ModelConfig;

pub(crate) use self::dispatcher::Dispatcher;
pub use self::worker::{ChunkWorker, Plan};

/// Of orders and their returns. Machines work together only if theirs are the same.
pub const CHUNK_VERSION: u32 = 2;

/// Where a run's items go, if not to this machine.
#[derive(Clone, Copy)]
pub struct Distributed<'a> {
    pub queue: &'a dyn WorkQueue,
    /// Of all the run's models. Their presets, prices and limits on rate hold on every machine.
    pub model_config: &'a [ModelConfig],
}

/// Workers that offer the same, and share a queue.
pub struct WorkerGroup {
    pub queue: String,
    /// How many chunks they take at once.
    pub slots: usize,
    /// How many items they have in progress at once.
    pub concurrency: usize,
}

/// What a worker made of a chunk.
#[derive(Default)]
pub struct ChunkResult {
    pub results: Vec<u8>,
    pub pictures: Vec<Vec<u8>>,
}

pub enum ChunkOutcome {
    Returned(ChunkResult),
    /// No worker began it.
    Untouched,
    /// Its worker has gone, or failed, after spending nobody knows how much. With the cause.
    Lost(String),
}

/// Why the work queue, the object store or the workers cannot be used, with the remedy.
#[derive(Clone, Debug, PartialEq, thiserror::Error, derive_more::From)]
#[error("{0}")]
#[from(String, &str)]
pub struct ClusterError(String);

#[async_trait(?Send)]
pub trait WorkQueue {
    /// Gives workers a run's stored evaluation.
    async fn publish(&self, run: &str, plan: Vec<u8>) -> Result<(), ClusterError>;
    /// Those that have all these models and this kind of device now. An error if there is none.
    async fn worker_groups(
        &self,
        models: &[String],
        device: Option<&str>,
    ) -> Result<Vec<WorkerGroup>, ClusterError>;
    async fn send(&self, chunk_ref: &ChunkRef, order: Vec<u8>) -> Result<(), ClusterError>;
    /// Also for a chunk that an earlier process sent, or failed to.
    async fn wait(&self, chunk_ref: &ChunkRef) -> Result<ChunkOutcome, ClusterError>;
    /// Asks its worker to stop, and to return what it has.
    async fn recall(&self, chunk_ref: &ChunkRef);
    /// Removes what is kept of it, in the background.
    fn discard_chunk(&self, chunk_ref: &ChunkRef);
    async fn discard_run(&self, run: &str);
}
