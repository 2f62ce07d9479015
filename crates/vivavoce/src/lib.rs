#![doc = include_str!("../README.md")]
#![warn(missing_docs)]

mod api;
mod approver;
mod banks;
mod cli;
mod cluster;
mod commands;
mod config;
mod data_sets;
mod dry_run;
mod execution;
mod failure;
mod inputs;
mod kinds;
mod launch;
mod listening;
mod models;
mod output;
mod progress;
mod terminal;
mod toml_file;

pub use api::{
    Cause, Chat, Error, Evaluation, Item, Measure, Message, Metric, Model, Report, Request, Score,
    Settings, Viva,
};
use cli::Global;
pub use cli::run_command_line;
