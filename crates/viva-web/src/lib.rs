//! The viewer, the arena's pages, the recording page, and the one-file HTML report. Pages are rendered here, with inline SVG for charts;
//! the browser is sent nothing from anywhere else.

mod access;
mod arena;
mod charts;
mod leaderboard;
mod markdown;
mod pages;
mod recording;
mod report_file;
mod run_cache;
mod server;
mod site;
mod templates;

pub use arena::serve_arena;
pub use recording::{RecorderCommand, RecorderCommands, RecorderView, serve_recording};
pub use report_file::{write_html, write_html_card};
pub use run_cache::RunCache;
pub use server::serve;
pub use templates::query;
