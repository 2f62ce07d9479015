//! A second way to attempt items: in chunks, on other machines. `dispatch` is the submitter's
//! side and `host` a worker's. How a chunk gets from one to the other is a [`Courier`]'s affair.

mod dispatch;
mod host;
mod leases;
mod order;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

pub(crate) use self::dispatch::Dispatcher;
pub use self::host::{Host, Plan};
pub(crate) use self::order::Recollection;
use crate::calls::Terms;

/// Of orders and their returns. Machines work together only if theirs are the same.
pub const CHUNK_VERSION: u32 = 2;

/// Where a run's items go, if not to this machine.
#[derive(Clone, Copy)]
pub struct Abroad<'a> {
    pub courier: &'a dyn Courier,
    /// Of all the run's models. Their presets, prices and limits on rate hold on every machine.
    pub terms: &'a [Terms],
}

/// Names a chunk.
#[derive(Clone, Serialize, Deserialize)]
pub struct Ticket {
    pub run: String,
    pub chunk: String,
    pub queue: String,
    /// It carries money, so once begun it must not be begun again.
    pub spends: bool,
}

/// Workers that offer the same, and share a queue.
pub struct Crew {
    pub queue: String,
    /// How many chunks they take at once.
    pub slots: usize,
    /// How many items they have in progress at once.
    pub desks: usize,
}

/// What a worker made of a chunk.
#[derive(Default)]
pub struct Parcel {
    pub results: Vec<u8>,
    pub pictures: Vec<Vec<u8>>,
}

pub enum Fate {
    Returned(Parcel),
    /// No worker began it.
    Untouched,
    /// Its worker has gone, or failed, after spending nobody knows how much. With the cause.
    Lost(String),
}

/// Errors say the cause and the remedy.
#[async_trait(?Send)]
pub trait Courier {
    /// Gives workers a run's stored evaluation.
    async fn publish(&self, run: &str, plan: Vec<u8>) -> Result<(), String>;
    /// Those that have all these models and this kind of device now. An error if there is none.
    async fn crews(&self, models: &[String], device: Option<&str>) -> Result<Vec<Crew>, String>;
    async fn send(&self, ticket: &Ticket, order: Vec<u8>) -> Result<(), String>;
    /// Also for a chunk that an earlier process sent, or failed to.
    async fn wait(&self, ticket: &Ticket) -> Result<Fate, String>;
    /// Asks its worker to stop, and to return what it has.
    async fn recall(&self, ticket: &Ticket);
    /// Removes what is kept of it, in the background.
    fn discard_chunk(&self, ticket: &Ticket);
    async fn discard_run(&self, run: &str);
}
