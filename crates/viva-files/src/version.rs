//! The check of a stored format's version.

use std::fmt::Display;

use serde_json::Value;

/// Follows the name of what was stored.
#[derive(Debug, thiserror::Error)]
#[error(
    "has format version {found}, and this Viva reads up to {known}. Upgrade Viva; it is untouched"
)]
pub struct NewerVersion {
    found: u64,
    known: u64,
}

impl NewerVersion {
    pub fn check(found: impl Into<u64>, known: impl Into<u64>) -> Result<(), Self> {
        let (found, known) = (found.into(), known.into());
        if found > known { Err(Self { found, known }) } else { Ok(()) }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum VersionError {
    #[error("{file}: the version {found} is no whole number. Write {known}, unquoted")]
    Malformed { file: String, found: String, known: u64 },
    #[error("{0} {1}")]
    Newer(String, NewerVersion),
}

/// A file that names no version is of the first.
pub fn check_version(found: &Value, known: u64, file: impl Display) -> Result<(), VersionError> {
    let file = file.to_string();
    match found.as_u64() {
        Some(found) => {
            NewerVersion::check(found, known).map_err(|newer| VersionError::Newer(file, newer))
        }
        None if !found.is_null() => {
            Err(VersionError::Malformed { file, found: found.to_string(), known })
        }
        _ => Ok(()),
    }
}
