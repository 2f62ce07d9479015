pub mod bench;
mod docs;
mod look;
mod record;
mod replay;
mod tasks;

use viva_launch::{Executor, Failure, Global, Outcome};
use viva_phone::{Episode, Phone};
use viva_run::Evaluation;
use viva_store::{Record, Run, Store};

use crate::terminal;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Have a model carry out one task
    Do(Box<tasks::DoArgs>),
    /// Have a model try an app out, and write down what its elements do
    Explore(Box<tasks::ExploreArgs>),
    /// Demonstrate a task
    Record(Box<record::Args>),
    /// Have a model write documents from demonstrations
    Learn(Box<tasks::LearnArgs>),
    /// Show an app's documents, or take AppAgent's into its file
    Docs(docs::Args),
    /// Repeat a successful run without a model, and fail where the app differs
    Replay(Box<replay::Args>),
    /// Find out how often models succeed at a suite of tasks
    Bench(Box<viva_phone::spec::PhoneSpec>),
    /// See that each task's checks fail at its start, and pass after its solution
    Check(Box<bench::CheckArgs>),
    /// Add people's votes on open-ended tasks to a run's report
    Rank(bench::RankArgs),
    /// List a screen's elements as an agent gets them
    Look(Box<look::Args>),
}

pub fn run(command: Command, global: &Global, executor: &Executor) -> Outcome {
    match command {
        Command::Do(args) => tasks::carry_out(&args, global, executor),
        Command::Explore(args) => tasks::explore(&args, global, executor),
        Command::Record(args) => record::run(&args, global, executor),
        Command::Learn(args) => tasks::learn(&args, global, executor),
        Command::Docs(args) => docs::run(&args, global),
        Command::Replay(args) => replay::run(&args, global, executor),
        Command::Bench(args) => crate::start::start_spec(&*args, global, executor),
        Command::Check(args) => bench::check(&args, global, executor),
        Command::Rank(args) => bench::rank(&args, global),
        Command::Look(args) => look::run(&args, global, executor),
    }
}

fn stored(reference: &str, global: &Global) -> Outcome<(Store, Run, Phone, Vec<Record<Episode>>)> {
    let store = Store::open(&global.store)?;
    let run = store.find(reference)?;
    if run.kind != Phone::KIND {
        return Err(Failure::refused(format!(
            "run {} is of the kind \"{}\". Name a phone run",
            run.id, run.kind
        )));
    }
    let (phone, records) = (
        viva_run::load_evaluation(&store, &run)?,
        store.records(&run.id).collect::<Result<_, _>>()?,
    );
    Ok((store, run, phone, records))
}

/// Names each episode that failed or is unscored.
fn require_success(run: &str, global: &Global) -> Outcome {
    let mut verdict = Ok(());
    for Record { id, outcome, unscored, .. } in stored(run, global)?.3 {
        let unconfirmed = outcome.unconfirmed().filter(|_| outcome.success != Some(true));
        let cause =
            unscored.map(|cause| cause.detail).or(unconfirmed.map(|step| step.want_of_approval()));
        if cause.is_some() || outcome.success == Some(false) {
            let failed = outcome.checks.iter().filter_map(|finding| {
                Some(format!(" The check {} fails: {}.", finding.check, finding.failure.as_ref()?))
            });
            terminal::error(format!(
                "{id}: {}",
                cause.unwrap_or_else(|| outcome.ending.clone() + &String::from_iter(failed))
            ));
            verdict = Err(Failure::Check);
        }
    }
    verdict
}
