//! JPEG files beside the database, each named by its digest, so that equal screens are kept once.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

const DIGEST_BYTES: usize = 16;

pub struct ImageStore(pub(crate) PathBuf);

impl ImageStore {
    pub fn at(folder: &Path) -> Self {
        Self(folder.to_owned())
    }

    pub fn keep(&self, jpeg: &[u8]) -> io::Result<String> {
        let name = format!("{}.jpg", hex::encode(&Sha256::digest(jpeg)[..DIGEST_BYTES]));
        let path = self.0.join(&name);
        if !path.exists() {
            super::create_private_folder(&self.0)?;
            let mut draft = tempfile::NamedTempFile::new_in(&self.0)?;
            draft.write_all(jpeg)?;
            draft.persist(path)?;
        }
        Ok(name)
    }

    /// `None` for a name that no picture could have.
    pub fn path(&self, name: &str) -> Option<PathBuf> {
        let digest = hex::decode(name.strip_suffix(".jpg")?).ok()?;
        (digest.len() == DIGEST_BYTES).then(|| self.0.join(name))
    }

    pub fn read(&self, name: &str) -> Option<Vec<u8>> {
        fs::read(self.path(name)?).ok()
    }
}
