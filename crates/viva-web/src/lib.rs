//! The viewer, and the one-file HTML report. Pages are rendered here, with inline SVG for charts;
//! the browser is sent nothing from anywhere else.

mod charts;
mod library;
mod pages;
mod report_file;
mod server;
mod templates;

pub use library::Library;
pub use report_file::write_html;
pub use server::serve;
