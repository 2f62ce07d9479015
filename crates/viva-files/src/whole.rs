//! Files that are written whole or not at all.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

/// A failure leaves an earlier file of that name as it was, and success keeps its permissions.
pub fn write_whole<E: From<io::Error>>(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> Result<(), E>,
) -> Result<(), E> {
    let path = &linked_file(path);
    // Renaming over a device, or a link to one, would replace it.
    if path.symlink_metadata().is_ok_and(|existing| !existing.is_file()) {
        return write(&mut File::create(path)?);
    }
    let mut draft = draft_beside(path)?;
    if let Ok(earlier) = path.metadata() {
        draft.as_file().set_permissions(earlier.permissions())?;
    }
    write(draft.as_file_mut())?;
    draft.as_file().sync_data()?;
    draft.persist(path).map_err(io::Error::from)?;
    Ok(())
}

/// Fails where [`write_whole`] would, and changes nothing.
pub fn check_writable(path: &Path) -> io::Result<()> {
    let path = &linked_file(path);
    match path.symlink_metadata() {
        _ if path.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator) => {
            Err(io::ErrorKind::IsADirectory.into())
        }
        // To open a pipe or a device could already have an effect.
        Ok(existing) if !existing.is_file() => Ok(()),
        _ => draft_beside(path).map(drop),
    }
}

/// The file that a link leads to. `/dev/stdout` is written in place, wherever it leads.
fn linked_file(path: &Path) -> PathBuf {
    let is_link = path.is_symlink() && !path.starts_with("/dev") && !path.starts_with("/proc");
    is_link
        .then(|| path.canonicalize().ok())
        .flatten()
        .filter(|target| target.is_file())
        .unwrap_or_else(|| path.to_owned())
}

fn draft_beside(path: &Path) -> io::Result<tempfile::NamedTempFile> {
    let folder =
        path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    tempfile::Builder::new().make_in(folder, |draft| File::create_new(draft))
}

/// Keeps out other processes that would read and then rewrite the file, for as long as the result lives.
pub fn lock_for_rewriting(path: &Path) -> io::Result<impl Sized + use<>> {
    loop {
        let file = File::open(path)?;
        file.lock()?;
        // Whoever held it may have put another file in its place.
        let locked = same_file::Handle::from_file(file)?;
        if locked == same_file::Handle::from_path(path)? {
            return Ok(locked);
        }
    }
}
