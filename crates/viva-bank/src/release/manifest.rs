//! What a release says of itself, and the check that it is still what it was.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use viva_files::{InvalidInput, Source, invalid};
use viva_store::Input;

pub const MANIFEST: &str = "manifest.json";
pub const QUESTIONS: &str = "questions.jsonl";
pub(super) const VERSION: u64 = 1;

/// By name, how many questions have it.
pub(super) type Counts = BTreeMap<String, u64>;

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    pub viva_release: u64,
    pub name: String,
    /// In RFC 3339.
    pub created: String,
    /// Releases beside it that are passed over when their folder is read.
    pub supersedes: Vec<String>,
    pub files: BTreeMap<String, Listed>,
    /// By level, or under `label` without a taxonomy.
    pub disciplines: BTreeMap<String, Counts>,
    /// By `source`, `written_by`, `labelled_by` and `checked_by`.
    pub origin: BTreeMap<String, Counts>,
    /// By reason.
    pub removed: Counts,
    pub inputs: Vec<Input>,
}

#[derive(Serialize, Deserialize)]
pub struct Listed {
    pub questions: usize,
    pub sha256: String,
}

impl Manifest {
    /// `None` if the folder is no release.
    pub fn of_folder(folder: &Path) -> Result<Option<Self>, InvalidInput> {
        let path = folder.join(MANIFEST);
        let Ok(document) = Source::open(&path).and_then(Source::into_document) else {
            return Ok(None);
        };
        viva_files::check_version(&document["viva_release"], VERSION, path.display())?;
        match document["viva_release"] {
            Value::Null => Ok(None),

            _ => Ok(serde_json::from_value(document).map_err(|error| {
                format!("{} is damaged: {error}. Restore the release from a copy", path.display())
            })?),
        }
    }

    pub fn verify_checksum(&self, file: &str, source: &Source) -> Result<(), InvalidInput> {
        match self.files.get(file) {
            Some(listed) if listed.sha256 != source.sha256() => Err(invalid!(
                "{} has changed since the release \"{}\" was made. Restore it, and put corrections in a new release",
                source.name(),
                self.name
            )),
            _ => Ok(()),
        }
    }
}
