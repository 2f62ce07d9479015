//! What a browser opens, and how large it is.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// Viva answers for these two sites itself, so their addresses are the same in every run.
pub const STARTER: &str = "https://starter.invalid/";
pub const FILES: &str = "https://files.invalid/";

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct BrowserSettings {
    pub viewport: Viewport,
    /// What [`FILES`] serves.
    pub folder: Option<PathBuf>,
    pub session: Option<PathBuf>,
    pub save_session: Option<PathBuf>,
}

/// In CSS pixels.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Viewport {
    pub width: u16,
    pub height: u16,
    pub scale: f64,
    /// A page that declares no viewport is laid out wide and shrunk, as on a phone.
    pub mobile: bool,
}

impl Default for Viewport {
    fn default() -> Self {
        Self { width: 360, height: 800, scale: 1.5, mobile: true }
    }
}
