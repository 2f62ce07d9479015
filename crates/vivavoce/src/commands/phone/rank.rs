//! Adds people's votes on open-ended tasks to a run's report.

use std::path::PathBuf;

use viva_arena::Arena;
use viva_judge::Wanted;
use viva_launch::{DetailArgs, Failure, Global, Inputs, Outcome, stored_run};
use viva_phone::Phone;
use viva_report::report;
use viva_run::Evaluation;

use crate::terminal;

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  viva arena serve --from latest      # people vote, then Ctrl-C\n  viva phone rank 7f3a9c21"
)]
pub struct Args {
    /// A run's id or a unique prefix of it, or its name
    run: String,
    /// Arenas or files of votes [default: the arena of `viva arena serve --from RUN`]
    votes: Vec<PathBuf>,
    #[command(flatten)]
    detail: DetailArgs,
}

pub fn run(args: &Args, global: &Global) -> Outcome {
    let (store, run, phone) = stored_run::<Phone>(&args.run, global)?;
    let records = store.records(&run.id).collect::<Result<Vec<_>, _>>()?;
    let usual = Arena::name_for_votes_on(std::slice::from_ref(&run.id));
    let unvoted = || {
        Failure::refused(format!(
            "no vote is on the final screens of run {0}. Collect some with `viva arena serve --from {0}`",
            run.id
        ))
    };
    if args.votes.is_empty()
        && !store.runs()?.iter().any(|arena| arena.kind == Arena::KIND && arena.title() == usual)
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
