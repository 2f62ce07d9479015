//! A store is its owner's alone, and one that cannot be written can still be read.

use std::fs::{DirBuilder, File};
use std::io;
use std::path::Path;

use rusqlite::backup::Backup;
use rusqlite::{Connection, OpenFlags};

/// Folders above it get the usual permissions.
pub fn create_private_folder(folder: &Path) -> io::Result<()> {
    folder.parent().map_or(Ok(()), std::fs::create_dir_all)?;
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)
}

/// Leaves one that exists as it is. SQLite gives its other files the same permissions.
pub(crate) fn create_private_file(path: &Path) -> io::Result<()> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    match options.write(true).create_new(true).open(path) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}

/// The file is not opened, since closing it would release this process's locks on it.
pub(crate) fn check_writable(path: &Path) -> io::Result<()> {
    #[cfg(unix)]
    return Ok(rustix::fs::access(path, rustix::fs::Access::WRITE_OK)?);
    #[cfg(not(unix))]
    match path.metadata()?.permissions().readonly() {
        true => Err(io::ErrorKind::PermissionDenied.into()),
        false => Ok(()),
    }
}

pub(crate) fn open_read_only(database: &Path) -> rusqlite::Result<Connection> {
    // SQLite would want to create a write-ahead log, unless it is told that there is none to come.
    let has_log = database.with_extension("db-wal").exists();
    let path = String::from_iter(
        database.as_os_str().as_encoded_bytes().iter().map(|byte| format!("%{byte:02x}")),
    );
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    Connection::open_with_flags(format!("file:{path}?immutable={}", !has_log), flags)
}

/// One that SQLite removes when it is closed.
pub(crate) fn temporary_copy(original: &Connection) -> rusqlite::Result<Connection> {
    let mut copy = Connection::open("")?;
    Backup::new(original, &mut copy)?.run_to_completion(
        i32::MAX,
        std::time::Duration::from_millis(25),
        None,
    )?;
    Ok(copy)
}
