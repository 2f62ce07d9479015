//! Remarks for the user. They are `tracing` events, which the program around this crate prints.

use std::fmt::Display;
use std::sync::OnceLock;

use viva_files::Progress;

static DOWNLOADS: OnceLock<Box<dyn Progress + Send>> = OnceLock::new();

pub fn note(message: impl Display) {
    tracing::info!("{message}");
}

pub fn warning(message: impl Display) {
    tracing::warn!("{message}");
}

/// For a row or a file that is left out.
pub fn rejected(message: impl Display) {
    tracing::warn!(label = "rejected", "{message}");
}

/// Only the first call counts.
pub fn show_downloads_with(progress: impl Progress + Send + 'static) {
    let _ = DOWNLOADS.set(Box::new(progress));
}

pub(crate) fn downloads() -> &'static dyn Progress {
    DOWNLOADS.get().map_or(&NoProgress, |progress| &**progress)
}

struct NoProgress;

impl Progress for NoProgress {
    fn start(&self, _: &str, _: Option<u64>) {}
    fn reached(&self, _: u64) {}
    fn finish(&self) {}
}
