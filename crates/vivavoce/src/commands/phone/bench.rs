//! `check` and `rank`: a suite of tasks.

use std::path::PathBuf;

use viva_judge::Wanted;
use viva_launch::{DetailArgs, Executor, Failure, Global, Inputs, Outcome};
use viva_phone::spec::{DeviceArgs, SuiteArgs};
use viva_phone::{Phone, Settings, Work};
use viva_report::report;
use viva_run::Evaluation;

use super::replay::ScriptArgs;
use crate::terminal;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  viva phone check tasks.yaml --device http://localhost:3000")]
pub struct CheckArgs {
    #[command(flatten)]
    suite: SuiteArgs,
    #[command(flatten)]
    script: ScriptArgs,
    #[command(flatten)]
    device: DeviceArgs,
}

pub fn check(args: &CheckArgs, global: &Global, executor: &Executor) -> Outcome {
    let mut inputs = Inputs::default();
    let mut suite = args.suite.read(&mut inputs)?;
    let unsolved = Vec::from_iter(
        suite
            .tasks
            .extract_if(.., |task| task.solution.is_empty() || task.checks.is_empty())
            .filter(|task| !task.open_ended)
            .map(|task| task.name),
    );
    if suite.tasks.is_empty() {
        return Err(Failure::refused("no task has both `checks` and a `solution`. Write them"));
    } else if !unsolved.is_empty() {
        inputs
            .warn(format!("not played, for want of checks or a solution: {}", unsolved.join(", ")));
    }
    let (pool, has_rejections) = (args.device.pool(&mut suite, None)?, inputs.rejected > 0);
    args.script.play((suite, pool), Work::Solve, Settings::default(), inputs, global, executor)?;
    if has_rejections { Err(Failure::Check) } else { Ok(()) }
}

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  viva arena serve --from latest      # people vote, then Ctrl-C\n  viva phone rank 7f3a9c21"
)]
pub struct RankArgs {
    /// A run's id or a unique prefix of it, or its name
    run: String,
    /// Arenas or files of votes [default: the arena of `viva arena serve --from RUN`]
    votes: Vec<PathBuf>,
    #[command(flatten)]
    detail: DetailArgs,
}

pub fn rank(args: &RankArgs, global: &Global) -> Outcome {
    let (store, run, phone, records) = super::stored(&args.run, global)?;
    let usual = crate::commands::arena::votes_on(std::slice::from_ref(&run.id));
    let unvoted = || {
        Failure::refused(format!(
            "no vote is on the final screens of run {0}. Collect some with `viva arena serve --from {0}`",
            run.id
        ))
    };
    if args.votes.is_empty()
        && !store
            .runs()?
            .iter()
            .any(|arena| arena.kind == viva_arena::Arena::KIND && arena.title() == usual)
    {
        return Err(unvoted());
    }
    let sources = if args.votes.is_empty() { &vec![usual.into()] } else { &args.votes };
    let votes =
        viva_judge::read_votes(&mut Inputs::default(), sources, &global.store, Wanted::default())?;
    let scores = votes.iter().filter_map(|vote| {
        Some((
            vote.question.as_deref()?,
            vote.models.each_ref().map(|model| &**model),
            vote.score()?,
        ))
    });
    let (ranks, mut report) = (Phone::mean_ranks(&records, scores), report(&store, &run, &phone)?);
    if ranks.is_empty() {
        return Err(unvoted());
    }
    report.metrics.splice(..0, ranks);
    report.warnings.retain(|warning| !warning.contains("viva phone rank"));
    terminal::print_report(&report, global.json, args.detail.level(), &[])
}
