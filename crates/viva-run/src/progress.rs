//! How a run is going, and why it stopped.

use viva_model::ModelError;
use viva_store::StoreError;

/// Told how a run is going.
pub trait Observer {
    fn stage_started(&self, title: &str, done: u64, total: u64);
    fn items_stored(&self, count: u64);
    fn stage_finished(&self);
    /// The run is stopping, and replies that were asked for are slow to come.
    fn awaiting_replies(&self) {}
}

/// Why a run ended early. It can be resumed after any of these.
#[derive(Debug, thiserror::Error)]
pub enum Stop {
    #[error("interrupted")]
    Interrupted,
    #[error("{0} items got no reply, and another try may score them")]
    Unanswered(u32),
    #[error(transparent)]
    Model(#[from] ModelError),
    #[error(transparent)]
    Store(#[from] StoreError),
}
