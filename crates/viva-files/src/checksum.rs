use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use sha1::Sha1;
use sha2::{Digest, Sha256};

pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// A name for something that was given none.
pub fn short_id(content: &str) -> String {
    hex::encode(&Sha256::digest(content)[..6])
}

/// What a file must hash to, in lower-case hexadecimal.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Checksum<'a> {
    Sha256(&'a str),
    /// The id that Git gives the file's contents.
    GitBlob(&'a str),
}

impl<'a> Checksum<'a> {
    /// Tells the two kinds apart by their length.
    pub fn from_hex(digest: &'a str) -> Option<Self> {
        match (digest.len(), digest.bytes().all(|byte| byte.is_ascii_hexdigit())) {
            (64, true) => Some(Self::Sha256(digest)),
            (40, true) => Some(Self::GitBlob(digest)),
            _ => None,
        }
    }

    pub fn matches(self, path: &Path) -> io::Result<bool> {
        let file = File::open(path)?;
        let (actual, expected) = match self {
            Self::Sha256(expected) => (digest(Sha256::new(), file)?, expected),
            Self::GitBlob(expected) => {
                let header = format!("blob {}\0", file.metadata()?.len());
                (digest(Sha1::new_with_prefix(header), file)?, expected)
            }
        };
        Ok(actual.eq_ignore_ascii_case(expected))
    }
}

impl std::fmt::Display for Checksum<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Sha256(digest) => write!(formatter, "sha256:{digest}"),
            Self::GitBlob(digest) => write!(formatter, "git-blob:{digest}"),
        }
    }
}

fn digest(mut hasher: impl Digest, file: File) -> io::Result<String> {
    let mut reader = BufReader::with_capacity(1 << 20, file);
    loop {
        let chunk = reader.fill_buf()?;
        if chunk.is_empty() {
            return Ok(hex::encode(hasher.finalize()));
        }
        hasher.update(chunk);
        let length = chunk.len();
        reader.consume(length);
    }
}
