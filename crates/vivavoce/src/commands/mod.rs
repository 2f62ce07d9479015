//! One file for each command: its arguments, and what it does with them.

pub mod arena;
pub mod ask;
pub mod bank;
pub mod cache;
pub mod compare;
pub mod completions;
pub mod data;
pub mod doctor;
pub mod exam;
pub mod export;
pub mod import;
pub mod init;
pub mod judge;
pub mod phone;
pub mod runs;
pub mod sandbox;
pub mod score;
pub mod suite;
pub mod view;
pub mod worker;

#[derive(clap::Args)]
pub struct RunArg {
    /// A run's id or a unique prefix of it, its name, or "latest"
    pub run: String,
}
