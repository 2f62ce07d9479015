//! What a worker offers. It writes this to the object store again and again while it lives.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// So many chunks at once, so that the next is there when one ends.
pub(crate) const SLOTS: usize = 2;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct WorkerInfo {
    pub name: String,
    /// A submitter uses only workers of its own version. Every version's `WorkerInfo` has this and `name`.
    pub(crate) version: String,
    pub concurrency: usize,
    pub models: BTreeMap<String, Offer>,
    /// Their kinds.
    pub devices: BTreeSet<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Offer {
    /// The same on two workers exactly if they have the same model.
    pub identity: String,
    /// What a run records of it. Never a key.
    pub record: Value,
}

pub(crate) fn own_version() -> String {
    format!("{} (chunks {})", env!("CARGO_PKG_VERSION"), viva_run::CHUNK_VERSION)
}

impl WorkerInfo {
    pub fn new(
        name: String,
        concurrency: usize,
        models: BTreeMap<String, Offer>,
        devices: BTreeSet<String>,
    ) -> Self {
        Self { name, version: own_version(), concurrency, models, devices }
    }

    /// Workers share a queue if they offer the same, so each can do whatever is in it.
    pub fn queue(&self) -> String {
        let models =
            Vec::from_iter(self.models.iter().map(|(name, offer)| [name, &offer.identity]));
        let offered = json!([self.version, models, self.devices]).to_string();
        format!("viva-{}", &viva_files::sha256(offered.as_bytes())[..16])
    }

    pub fn describe(&self) -> String {
        let devices = self.devices.iter().map(|device| format!("the device {device}"));
        let offered = Vec::from_iter(self.models.keys().cloned().chain(devices));
        if offered.is_empty() { "nothing".to_owned() } else { offered.join(", ") }
    }
}
