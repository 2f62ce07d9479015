//! The check of a stored format's version.

use std::fmt::Display;

use serde_json::Value;

#[derive(Debug, thiserror::Error)]
pub enum VersionError {
    #[error("{file}: the version {found} is no whole number. Write {known}, unquoted")]
    Malformed { file: String, found: String, known: u64 },
    #[error(
        "{file} has format version {found}, and this Viva reads up to {known}. Upgrade Viva; the file is untouched"
    )]
    Newer { file: String, found: u64, known: u64 },
}

/// A file that names no version is of the first.
pub fn check_version(found: &Value, known: u64, file: impl Display) -> Result<(), VersionError> {
    let file = file.to_string();
    match found.as_u64() {
        Some(found) if found > known => Err(VersionError::Newer { file, found, known }),
        None if !found.is_null() => {
            Err(VersionError::Malformed { file, found: found.to_string(), known })
        }
        _ => Ok(()),
    }
}

impl From<VersionError> for String {
    fn from(error: VersionError) -> Self {
        error.to_string()
    }
}
