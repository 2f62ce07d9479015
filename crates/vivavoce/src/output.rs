//! Files that a command writes. Each appears whole or not at all.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use viva_files::Source;
use viva_report::ExportError;
use viva_store::Input;

use crate::failure::{Failure, Outcome};
use crate::terminal;

/// Whether the file holds one of the run's own inputs.
pub fn is_input(path: &Path, inputs: &[Input]) -> bool {
    let digest =
        path.is_file().then(|| Source::open(path).ok()).flatten().map(|source| source.sha256());
    inputs.iter().any(|input| Some(&input.sha256) == digest.as_ref())
}

pub fn spare_inputs(path: &Path, inputs: &[Input]) -> Outcome {
    if is_input(path, inputs) {
        return Err(Failure::refused(format!(
            "{} is one of the run's inputs, and would be lost. Export to another name",
            path.display()
        )));
    }
    Ok(())
}

/// A path whose folders exist.
pub fn inside(folder: &Path, name: &str) -> Outcome<PathBuf> {
    let path = folder.join(name);
    path.parent()
        .map_or(Ok(()), std::fs::create_dir_all)
        .map_err(|error| unwritable(&path, &error))?;
    Ok(path)
}

fn unwritable(path: &Path, error: &io::Error) -> Failure {
    Failure::refused(format!(
        "{} cannot be written: {error}. Check its folder and the free space",
        path.display()
    ))
}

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

/// Writes to a file, or without one to standard output.
pub fn deliver(
    path: Option<&Path>,
    write: impl FnOnce(&mut dyn Write) -> Result<(), ExportError>,
) -> Outcome {
    let buffered = |out: &mut dyn Write| {
        let mut out = BufWriter::new(out);
        write(&mut out)?;
        Ok(out.flush()?)
    };
    let written = match path {
        Some(path) => viva_files::write_whole(path, buffered),
        None => buffered(&mut io::stdout().lock()),
    };
    written.map_err(|error| match (error, path) {
        (ExportError::Store(error), _) => error.into(),
        (ExportError::Write(error), None) => terminal::output_failure(&error),
        (ExportError::Write(error), Some(path)) => unwritable(path, &error),
    })
}
