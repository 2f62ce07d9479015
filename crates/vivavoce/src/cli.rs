//! The `viva` command.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::commands::{
    arena, ask, bank, cache, compare, completions, data, doctor, exam, export, import, init, judge,
    phone, runs, sandbox, score, suite, view,
};
use crate::config::Config;
use crate::execution::Executor;
use crate::failure::Outcome;
use crate::models::Plugged;
use crate::{cluster, failure};

/// Examine language models, with error bars.
#[derive(Parser)]
#[command(
    name = "viva",
    version,
    max_term_width = 100,
    after_help = "Example:\n  viva exam run --model hf:HuggingFaceTB/SmolLM2-135M-Instruct --layout cloze\n\n\
        Exit codes: 0 done; 1 a check failed; 2 bad usage or input; 3 stopped early, and resumable."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: Global,
}

#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Everywhere")]
pub struct Global {
    /// Print one JSON document on standard output
    #[arg(long, global = true)]
    pub json: bool,
    /// The folder that holds runs and the cache of replies
    #[arg(long, global = true, env = "VIVA_STORE", default_value = ".viva", value_name = "DIR")]
    pub store: PathBuf,
    /// The file with aliases and prices [default: viva.toml]
    #[arg(long, global = true, env = "VIVA_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,
    #[arg(skip)]
    pub plugged: BTreeMap<String, Plugged>,
}

impl Global {
    /// `stored` is the file that a run began with.
    pub fn config(&self, stored: Option<&Path>) -> Outcome<Config> {
        Ok(Config {
            plugged: self.plugged.clone(),
            ..Config::load(self.config.as_deref().or(stored))?
        })
    }
}

#[derive(Subcommand)]
enum Command {
    /// Find out whether a model knows a field
    #[command(subcommand)]
    Exam(exam::Command),
    /// Have a model judge open-ended answers, and examine that judge
    #[command(subcommand)]
    Judge(judge::Command),
    /// Find out which model people prefer
    #[command(subcommand)]
    Arena(arena::Command),
    /// Find out what an agent would break, with emulated tools
    #[command(subcommand)]
    Sandbox(sandbox::Command),
    /// Find out whether a model can operate an app
    #[command(subcommand)]
    Phone(phone::Command),
    /// Run several evaluations under one budget, for one report card and its gates
    Suite(Box<suite::Args>),
    /// Write a suite that runs as it is
    Init(init::Args),
    /// Check, write, label and release question banks
    #[command(subcommand)]
    Bank(bank::Command),
    /// List and download known data sets
    #[command(subcommand)]
    Data(data::Command),
    /// Put one question to a model
    Ask(Box<ask::Args>),
    /// Give the log-probability of continuations of raw text
    Score(score::Args),
    /// List the store's runs, newest first
    #[command(after_help = "Example:\n  viva runs --tag nightly")]
    Runs(runs::ListArgs),
    /// Print a run's report
    #[command(after_help = "Example:\n  viva show latest --all-groups")]
    Show(runs::ShowArgs),
    /// Finish a run that stopped early
    #[command(after_help = "Example:\n  viva resume latest")]
    Resume(runs::ResumeArgs),
    /// Do the work of runs that other machines start with --cluster
    Worker(cluster::WorkerArgs),
    /// Find out whether a difference between models is real
    Compare(compare::Args),
    /// Look at runs in a browser
    View(view::Args),
    /// Write a run's items or its report to a file
    Export(export::Args),
    /// Take a baseline's file into the store
    Import(import::Args),
    /// See and prune the replies that runs share
    Cache(cache::Args),
    /// Check the set-up, and whether a model answers
    Doctor(doctor::Args),
    /// Print a shell's script for completing commands and flags
    Completions(completions::Args),
}

/// Does what the `viva` binary does with the process's arguments. It takes over the process's
/// signals, may change its working folder or end it, and starts the program again to parse documents.
pub fn run_command_line() -> ExitCode {
    let mut arguments = std::env::args_os().skip(1);
    if arguments.next().is_some_and(|first| first == viva_files::PARSER_ARGUMENT) {
        return viva_files::serve_as_parser(
            &arguments.next().unwrap_or_default().to_string_lossy(),
        );
    }
    std::env::current_exe().into_iter().for_each(viva_files::isolate_parsers);
    let parsed = Cli::from_arg_matches(&definition().get_matches());
    let Cli { command, global } = parsed.unwrap_or_else(|error| error.exit());
    failure::exit_code(dispatch(command, &global))
}

fn definition() -> clap::Command {
    Cli::command().mut_subcommands(|group| {
        let first_example = |command: &clap::Command| {
            command.get_after_help()?.to_string().lines().nth(1).map(str::to_owned)
        };
        let examples = Vec::from_iter(group.get_subcommands().filter_map(first_example));
        match group.get_after_help() {
            Some(_) => group,
            None => group.after_help(format!("Examples:\n{}", examples.join("\n"))),
        }
    })
}

fn dispatch(command: Command, global: &Global) -> Outcome {
    let executor = Executor::new()?;
    match command {
        Command::Exam(exam::Command::Run(args)) => exam::run(&args, global, &executor),
        Command::Judge(command) => judge::run(command, global, &executor),
        Command::Arena(command) => arena::run(command, global, &executor),
        Command::Sandbox(command) => sandbox::run(command, global, &executor),
        Command::Phone(command) => phone::run(command, global, &executor),
        Command::Suite(args) => suite::run(&args, global, &executor),
        Command::Init(args) => init::run(&args, global),
        Command::Import(args) => import::run(&args, global),
        Command::Completions(args) => completions::run(&args, definition()),
        Command::Bank(command) => bank::run(command, global, &executor),
        Command::Data(command) => data::run(command, global),
        Command::Ask(args) => ask::run(&args, global, &executor),
        Command::Score(args) => score::run(&args, global, &executor),
        Command::Runs(args) => runs::list(&args, global),
        Command::Show(args) => runs::show(&args, global),
        Command::Resume(args) => runs::resume(&args, global, &executor),
        Command::Worker(args) => cluster::serve(&args, global, &executor),
        Command::Compare(args) => compare::run(&args, global),
        Command::View(args) => view::run(&args, global, &executor),
        Command::Export(args) => export::run(&args, global),
        Command::Cache(args) => cache::run(&args, global),
        Command::Doctor(args) => doctor::run(&args, global, &executor),
    }
}
