use crate::version::NewerVersion;

#[derive(Debug, thiserror::Error)]
#[error("{file}: {fault}")]
pub struct FileError {
    pub file: String,
    pub fault: Fault,
}

/// Why a whole file cannot be read, with the remedy.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("cannot be read: {0}. Check the path and its permissions")]
    Io(#[from] std::io::Error),
    #[error("holds more than {} MiB. Split it into smaller files", MAX_FILE_BYTES >> 20)]
    TooLarge,
    #[error("passes the limit of {limit}. {remedy}")]
    PastLimit { limit: String, remedy: &'static str },
    #[error("is not a whole {format} file: {cause}. Save or download it again")]
    Damaged { format: &'static str, cause: String },
    #[error("is not valid {format}: {cause}. Mend it")]
    Malformed { format: &'static str, cause: String },
    #[error("is {0}, which Viva does not read. Save it as CSV, XLSX or JSON")]
    Unsupported(&'static str),
    #[error("holds no text; it may be scanned. Run OCR on it first")]
    NoText,
    #[error(transparent)]
    Newer(NewerVersion),
    #[error("is a Git LFS pointer, not the data. Run `git lfs pull` beside it")]
    LfsPointer,
    #[error("holds no file that ends in {0}. Name a folder that does")]
    EmptyFolder(String),
    /// In the words of the process that parsed it.
    #[error("{0}")]
    Reported(String),
}

impl Fault {
    pub(crate) fn damaged(format: &'static str, cause: impl ToString) -> Self {
        Self::Damaged { format, cause: cause.to_string() }
    }

    pub(crate) fn too_many_rows(max_rows: usize) -> Self {
        Self::PastLimit {
            limit: format!("{} million rows", max_rows / 1_000_000),
            remedy: "Split it into smaller files",
        }
    }

    pub(crate) fn in_file(self, file: impl ToString) -> FileError {
        FileError { file: file.to_string(), fault: self }
    }
}

/// The most that one file may hold, once unpacked.
pub(crate) const MAX_FILE_BYTES: u64 = 1 << 30;
