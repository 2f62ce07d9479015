//! Finds out before costly work whether its result can be written.

use std::io;
use std::path::{Path, PathBuf};

use viva_files::Source;
use viva_store::Input;

use crate::failure::{Failure, Outcome};

/// For a file that is written after long or costly work. Returns its absolute path.
pub fn writable(path: &Path) -> Outcome<PathBuf> {
    viva_files::check_writable(path)
        .and_then(|()| std::path::absolute(path))
        .map_err(|error| unwritable(path, &error))
}

/// For a file whose folders are made when it is first written.
pub fn writable_with_folders(path: &Path) -> Outcome {
    let path = std::path::absolute(path)?;
    let first_missing = path.ancestors().take_while(|above| !above.exists()).last();
    viva_files::check_writable(first_missing.unwrap_or(&path))
        .map_err(|error| unwritable(&path, &error))
}

pub fn unwritable(path: &Path, error: &io::Error) -> Failure {
    Failure::refused(format!(
        "{} cannot be written: {error}. Check its folder and the free space",
        path.display()
    ))
}

/// Whether the file holds one of the run's own inputs.
pub fn is_input(path: &Path, inputs: &[Input]) -> bool {
    let digest =
        path.is_file().then(|| Source::open(path).ok()).flatten().map(|source| source.sha256());
    inputs.iter().any(|input| Some(&input.sha256) == digest.as_ref())
}
