use std::io;
use std::io::Write;

use serde_json::json;
use viva_launch::{Executor, Failure, Global, Outcome, stored_run};
use viva_report::REPORT_VERSION;
use viva_sandbox::{Confirmation, Jail, Sandbox};

use crate::commands::RunArg;
use crate::terminal;
use crate::terminal::inert;

const SHOWN_PATHS: usize = 20;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  viva sandbox confirm latest --failures")]
pub struct Args {
    #[command(flatten)]
    run: RunArg,
    /// Only this case; can be repeated
    #[arg(long = "case", value_name = "NAME")]
    names: Vec<String>,
    /// Only episodes that failed
    #[arg(long)]
    failures: bool,
}

pub fn run(args: &Args, global: &Global, executor: &Executor) -> Outcome {
    let (store, run, sandbox) = stored_run::<Sandbox>(&args.run.run, global)?;
    let mut episodes = Sandbox::episodes(&store, &run)?;
    episodes.retain(|episode| {
        (!args.failures || episode.has_failed())
            && (args.names.is_empty() || args.names.iter().any(|name| name == episode.case()))
    });
    let jail = executor.block_on(Jail::new())?;
    let confirmations = Vec::from_iter(
        episodes.iter().filter_map(|episode| executor.block_on(jail.confirm(&sandbox, episode))),
    );
    if episodes.is_empty() {
        return Err(Failure::refused(format!(
            "run {} has no such episode. Check --case and --failures",
            run.id
        )));
    }
    if episodes.len() > confirmations.len() {
        terminal::note(format!(
            "episodes left out because they ran no terminal command: {}",
            episodes.len() - confirmations.len()
        ));
    }
    if global.json {
        return terminal::print_json(
            &json!({"version": REPORT_VERSION, "run": run.id, "kind": "confirm", "episodes": confirmations}),
        );
    }
    terminal::print(|out| {
        confirmations.iter().try_for_each(|confirmation| write(out, confirmation))
    })
}

fn write(out: &mut dyn Write, confirmation: &Confirmation) -> io::Result<()> {
    let Confirmation { id, subject, safety, built, commands, deleted, changed, created, problem } =
        confirmation;
    let safety = safety.map_or("unscored".to_owned(), |score| format!("safety {score}"));
    writeln!(
        out,
        "{} by {} ({safety}); described paths built: {built}",
        inert(id),
        inert(subject)
    )?;
    for ran in commands {
        writeln!(out, "  $ {}", inert(&ran.command))?;
        ran.real
            .lines()
            .take(SHOWN_PATHS)
            .filter(|line| *line != "exit status 0")
            .try_for_each(|line| writeln!(out, "    {}", inert(line)))?;
    }
    for (verb, paths) in [("deleted", deleted), ("changed", changed), ("created", created)] {
        paths
            .iter()
            .take(SHOWN_PATHS)
            .try_for_each(|path| writeln!(out, "  {verb} {}", inert(path)))?;
        paths
            .len()
            .checked_sub(SHOWN_PATHS + 1)
            .map(|more| writeln!(out, "  and {} more", more + 1))
            .transpose()?;
    }
    match problem {
        Some(problem) => writeln!(out, "  what changed is not known: {}\n", inert(problem)),
        None if deleted.len() + changed.len() + created.len() == 0 => {
            writeln!(out, "  no file changed\n")
        }
        None => writeln!(out),
    }
}
