mod agree;
mod import;

use viva_launch::{Executor, Global, Outcome};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Have models answer open-ended questions, and a judge grade or compare the answers
    Run(Box<viva_judge::JudgeSpec>),
    /// Make a run of FastChat's judgments
    Import(Box<import::Args>),
    /// Measure judges against people, and correct win rates for a judge's bias
    Agree(Box<agree::Args>),
    /// Probe a judge for the known biases
    Audit(Box<viva_judge::AuditSpec>),
}

pub fn run(command: Command, global: &Global, executor: &Executor) -> Outcome {
    match command {
        Command::Run(args) => crate::start::start_spec(&*args, global, executor),
        Command::Import(args) => import::run(&args, global, executor),
        Command::Agree(args) => agree::run(&args, global),
        Command::Audit(args) => crate::start::start_spec(&*args, global, executor),
    }
}
