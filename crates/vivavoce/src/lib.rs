#![doc = include_str!("../README.md")]
#![warn(missing_docs)]

mod api;
mod approver;
mod cli;
mod commands;
mod dry_run;
mod listening;
mod logging;
mod output;
mod progress;
mod registry;
mod start;
mod terminal;

pub use api::{Error, Message, Metric, Model, Report, Request, Score, Settings, Viva};
pub use cli::{CommandLine, run_command_line};
pub use viva_custom::{Cause, Chat, Evaluation, Item, Measure};
