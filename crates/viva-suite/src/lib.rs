//! Suites: several evaluations from one file, under one budget.

mod baseline;
mod entry;
mod execution;
mod file;
mod gates;
mod import;
mod spec;
mod start;

pub use execution::{carry_out, in_its_folder};
pub use import::BaselineImport;
pub use spec::{SUITE_FILE, SuiteSpec};
pub use start::{Started, start};
