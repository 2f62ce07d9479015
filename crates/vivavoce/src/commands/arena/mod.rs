mod rank;
mod recorded;
mod serve;

use viva_launch::{Executor, Global, Outcome};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Let people chat with two hidden models and vote
    Serve(Box<serve::Args>),
    /// Rate models from votes
    Rank(Box<rank::Args>),
}

pub fn run(command: Command, global: &Global, executor: &Executor) -> Outcome {
    match command {
        Command::Serve(args) => serve::run(&args, global, executor),
        Command::Rank(args) => rank::run(&args, global),
    }
}
