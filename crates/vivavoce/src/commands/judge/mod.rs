mod agree;
mod audit;
mod import;
mod panel;
pub mod run;

use crate::Global;
use crate::execution::Executor;
use crate::failure::Outcome;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Have models answer open-ended questions, and a judge grade or compare the answers
    Run(Box<run::Args>),
    /// Make a run of FastChat's judgments
    Import(Box<import::Args>),
    /// Measure judges against people, and correct win rates for a judge's bias
    Agree(Box<agree::Args>),
    /// Probe a judge for the known biases
    Audit(Box<audit::Args>),
}

pub fn run(command: Command, global: &Global, executor: &Executor) -> Outcome {
    match command {
        Command::Run(args) => run::run(&args, global, executor),
        Command::Import(args) => import::run(&args, global, executor),
        Command::Agree(args) => agree::run(&args, global),
        Command::Audit(args) => audit::run(&args, global, executor),
    }
}
