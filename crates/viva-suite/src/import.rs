//! A baseline's file, read and ready for the store.

use std::path::Path;

use viva_files::Source;
use viva_launch::{Failure, Outcome, run_name};
use viva_report::{BaselineFile, Imported};
use viva_store::Store;

/// A baseline's file, not yet in the store.
pub struct BaselineImport {
    pub file: BaselineFile,
    name: String,
    sha256: String,
}

impl BaselineImport {
    pub fn of(path: &Path) -> Outcome<Self> {
        let source = Source::open(path)?;
        let name = run_name(source.stem()).unwrap_or_else(|_| "baseline".to_owned());
        let sha256 = source.sha256();
        let file = BaselineFile::read(&source.into_text()?)
            .map_err(|error| Failure::refused(format!("{}: {error}", path.display())))?;
        Ok(Self { file, name, sha256 })
    }

    pub fn import(self, name: Option<&str>, store: &Store) -> Outcome<Vec<Imported>> {
        Ok(self.file.import(store, name.unwrap_or(&self.name), &self.sha256)?)
    }
}
