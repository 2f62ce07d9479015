//! Files that are written whole or not at all.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

/// A failure leaves an earlier file of that name as it was.
pub fn write_whole<E: From<io::Error>>(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> Result<(), E>,
) -> Result<(), E> {
    // Renaming over a link or a device would replace it.
    if path.symlink_metadata().is_ok_and(|existing| !existing.is_file()) {
        return write(&mut File::create(path)?);
    }
    let mut draft = draft_beside(path)?;
    write(draft.as_file_mut())?;
    draft.persist(path).map_err(io::Error::from)?;
    Ok(())
}

/// Fails where [`write_whole`] would, and changes nothing.
pub fn check_writable(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        _ if path.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
        // To open a pipe or a device could already have an effect.
        Ok(existing) if !existing.is_file() => Ok(()),
        _ => draft_beside(path).map(drop),
    }
}

fn draft_beside(path: &Path) -> io::Result<tempfile::NamedTempFile> {
    let folder =
        path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    tempfile::Builder::new().make_in(folder, |draft| File::create_new(draft))
}
