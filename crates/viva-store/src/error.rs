use std::io;
use std::path::PathBuf;

use rusqlite::ErrorCode;
use viva_files::NewerVersion;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("the store {} cannot be written: the disk is full or refuses more data \
         ({cause}). What was stored is intact; free some space", folder.display())]
    Full { folder: PathBuf, cause: String },
    #[error("the store {} is damaged, or is not Viva's ({cause}). Restore it from a copy, \
         or name another with --store", folder.display())]
    Damaged { folder: PathBuf, cause: String },
    #[error("the store {} cannot be used: {cause}. Check its permissions, or name another \
         with --store", folder.display())]
    Unusable { folder: PathBuf, cause: String },
    #[error("{0} {1}")]
    Newer(String, NewerVersion),
    #[error("the store {} has no run \"{reference}\". List its runs with `viva runs`, or \
         name another store with --store", folder.display())]
    NoSuchRun { folder: PathBuf, reference: String },
    #[error("\"{reference}\" begins the ids of several runs ({}). Give more of the id", candidates.join(", "))]
    Ambiguous { reference: String, candidates: Vec<String> },
    #[error("run {0} is running in another process. Wait for it, or stop it first")]
    Running(String),
    #[error("run {run} is of the kind \"{kind}\", which this Viva does not know. Upgrade Viva")]
    UnknownKind { run: String, kind: String },
    #[error("run {run} is a suite, which has no items of its own. Name one of its runs: {}", members.join(", "))]
    IsSuite { run: String, members: Vec<String> },
    #[error("a record cannot be written as JSON: {0}. Report this bug")]
    Unwritable(serde_json::Error),
}

/// A failure that does not yet know which store it happened in.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Fault {
    #[error(transparent)]
    Sql(#[from] rusqlite::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error("{0}")]
    Content(&'static str),
    #[error(transparent)]
    Known(#[from] StoreError),
}

impl Fault {
    pub fn in_store(self, folder: PathBuf) -> StoreError {
        use io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
        let cause = self.to_string();
        match self {
            Self::Known(error) => error,
            Self::Io(error)
                if matches!(error.kind(), StorageFull | QuotaExceeded | FileTooLarge) =>
            {
                StoreError::Full { folder, cause }
            }
            Self::Io(_) => StoreError::Unusable { folder, cause },
            Self::Json(_) | Self::Content(_) => StoreError::Damaged { folder, cause },
            Self::Sql(error) => match error.sqlite_error_code() {
                Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => {
                    StoreError::Full { folder, cause }
                }
                Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) | None => {
                    StoreError::Damaged { folder, cause }
                }
                Some(_) => StoreError::Unusable { folder, cause },
            },
        }
    }
}
