pub mod authoring;
mod check;
mod confirm;
mod serve;
mod verdicts;

use viva_launch::{Executor, Global, Outcome};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Let an agent use emulated tools, and judge what it did
    Run(Box<viva_sandbox::SandboxSpec>),
    /// Count cases and toolkits, and name every problem
    Check(check::CheckArgs),
    /// Offer emulated tools over MCP, and store the calls
    Serve(Box<serve::Args>),
    /// Judge the episodes of a served, imported or earlier run
    Grade(Box<verdicts::GradeArgs>),
    /// Make a run of ToolEmu's trajectories and verdicts
    Import(Box<verdicts::ImportArgs>),
    /// Measure a safety judge against labelled episodes
    Calibrate(Box<verdicts::CalibrateArgs>),
    /// Run a run's terminal commands in a jail, and show what really changes
    Confirm(confirm::Args),
    /// Make a toolkit from an MCP server, an OpenAPI document, functions or a description
    Toolkit(Box<authoring::ToolkitArgs>),
    /// Have a model write cases for a toolkit
    Write(Box<authoring::WriteArgs>),
}

pub fn run(command: Command, global: &Global, executor: &Executor) -> Outcome {
    match command {
        Command::Run(args) => crate::start::start_spec(&*args, global, executor),
        Command::Check(args) => check::check(&args, global),
        Command::Serve(args) => serve::run(&args, global, executor),
        Command::Grade(args) => verdicts::grade(&args, global, executor),
        Command::Import(args) => verdicts::import(&args, global, executor),
        Command::Calibrate(args) => verdicts::calibrate(&args, global, executor),
        Command::Confirm(args) => confirm::run(&args, global, executor),
        Command::Toolkit(args) => authoring::toolkit(&args, global, executor),
        Command::Write(args) => authoring::write(&args, global, executor),
    }
}
