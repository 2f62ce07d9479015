//! What goes to a worker, and what comes back: JSON, compressed with Zstandard.

use std::io::{self, Read};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use viva_model::ModelError;
use viva_store::{Entry, Money, Price, RecordRow, SavedReply};

use crate::calls::{Preset, Share};
use crate::stage_executor::Set;

/// For an order, a return or a plan, once unpacked.
pub(super) const MAX_BYTES: u64 = 4 << 30;

pub(super) type RawSet = Set<Box<RawValue>>;

/// It names models, and says nothing of where they are.
#[derive(Serialize, Deserialize)]
pub(super) struct ChunkRequest<S> {
    pub version: u32,
    pub kind: String,
    /// The same for all the chunks of one stage that one process sends.
    pub job: String,
    pub stage: usize,
    pub measures: bool,
    pub models: Vec<ModelLimits>,
    pub lease: Option<Lease>,
    pub sets: Vec<S>,
    pub replies: Vec<SavedReply>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct ModelLimits {
    pub name: String,
    pub preset: Preset,
    pub helping_preset: Preset,
    pub price: Option<Price>,
    pub retries: u32,
    pub share: Option<Share>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Lease {
    pub amount: Money,
    /// It is all that the run has left.
    pub is_last: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct ChunkResponse {
    pub entries: Vec<Entry>,
    pub records: Vec<RecordRow>,
    /// Why some sets have no records.
    pub halt: Option<Halt>,
    pub seconds: f64,
    /// The most that one request needed set aside.
    pub largest_hold: Money,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Halt {
    /// The chunk was recalled, or its worker is leaving.
    Withdrawn,
    LeaseSpent,
    Misconfigured(String),
    Unavailable(String),
}

impl From<ModelError> for Halt {
    fn from(error: ModelError) -> Self {
        match error {
            ModelError::Withdrawn => Self::Withdrawn,
            ModelError::OverBudget => Self::LeaseSpent,
            ModelError::Misconfigured(cause) => Self::Misconfigured(cause),
            other => Self::Unavailable(other.to_string()),
        }
    }
}

pub(super) fn packed(value: &impl Serialize) -> io::Result<Vec<u8>> {
    zstd::encode_all(&serde_json::to_vec(value)?[..], 1)
}

pub(super) fn unpacked<T: DeserializeOwned>(bytes: &[u8]) -> io::Result<T> {
    let mut text = Vec::new();
    zstd::Decoder::new(bytes)?.take(MAX_BYTES).read_to_end(&mut text)?;
    Ok(serde_json::from_slice(&text)?)
}
