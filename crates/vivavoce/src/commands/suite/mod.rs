//! `viva suite`: its flags, and the carrying out of a stored suite.

mod baseline;
mod entry;
mod file;
mod gates;
mod start;

use std::ffi::OsStr;
use std::path::{Path, PathBuf, absolute};

use viva_report::Card;
use viva_run::{Evaluation, Stop};
use viva_store::{Run, Status, Store, StoreError};

use super::count;
use super::export::{Format, export_card};
use crate::config::CONFIG_FILE;
use crate::execution::{ExecutionArgs, Executor, Job};
use crate::failure::{Failure, Outcome};
use crate::kinds::{AllKinds, Visitor, visit};
use crate::launch::NamingArgs;
use crate::models::MODEL_HELP;
use crate::output::writable;
use crate::{Global, terminal};

pub const SUITE_FILE: &str = "suite.toml";
/// The setting of a stored suite that says where its paths begin.
const FOLDER: &str = "folder";

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  \
    viva suite --out card.html\n  \
    viva suite release.toml --model ./tuned --baseline baseline.jsonl --junit gates.xml",
    mut_arg("all_groups", |flag| flag.hide(true)),
    mut_arg("max_cost", |flag| flag.help("Stop before the cost of all evaluations together passes this; needs prices in viva.toml"))
)]
pub struct Args {
    /// What `viva init` writes
    #[arg(default_value = SUITE_FILE)]
    file: PathBuf,
    #[arg(long = "model", short, value_name = "MODEL", help = format!("In place of the suite's `models`: {MODEL_HELP}; can be repeated"))]
    models: Vec<String>,
    /// A baseline's file, or an earlier run, for the gates on regressions
    #[arg(long, value_name = "FILE|RUN")]
    baseline: Option<String>,
    /// Skip the gates that need a baseline, as for the run that will become one
    #[arg(long, conflicts_with = "baseline")]
    no_baseline: bool,
    /// Also write the card to this .html, .md or .xml file; can be repeated
    #[arg(long, short, value_name = "FILE")]
    out: Vec<PathBuf>,
    /// Also write the gates to this file, as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Start again, even if the suite's last run is unfinished
    #[arg(long)]
    fresh: bool,
    /// Keep the last run's evaluations whose settings and files are unchanged, even if it finished
    #[arg(long, conflicts_with = "fresh")]
    reuse: bool,
    /// Ask a seeded sample of N items in each evaluation; a larger N contains the smaller
    #[arg(long, value_name = "N", value_parser = count(1..), help_heading = "The run")]
    limit: Option<usize>,
    /// Decides samples and sampled replies [default: the suite's, or 0]
    #[arg(long, value_name = "N", help_heading = "The run")]
    seed: Option<u64>,
    /// Sample each reply N times; an item still counts once
    #[arg(long, value_name = "N", value_parser = count(1..=1000), help_heading = "The run")]
    repeats: Option<usize>,
    /// Reuse no other run's replies
    #[arg(long, conflicts_with = "reuse", help_heading = "The run")]
    no_cache: bool,
    /// Show each evaluation's calls, tokens and cost; nothing is sent, loaded or stored
    #[arg(long, help_heading = "The run")]
    dry_run: bool,
    #[command(flatten, next_help_heading = "The run")]
    naming: NamingArgs,
    #[command(flatten, next_help_heading = "The run")]
    execution: ExecutionArgs,
}

pub fn run(args: &Args, global: &Global, executor: &Executor) -> Outcome {
    let by_name = args.out.iter().map(|path| Ok((format_of(path)?, writable(path)?)));
    let junit = args.junit.iter().map(|path| Ok((Format::Junit, writable(path)?)));
    let outputs = by_name.chain(junit).collect::<Outcome<Vec<_>>>()?;
    let Some((run, global)) = start::start(args, global, executor)? else { return Ok(()) };
    let store = Store::create(&global.store)?;
    let ended = carry_out(&store, &run, &args.execution, &global, executor);
    // A pipeline wants the card most when something has failed.
    let written = outputs
        .iter()
        .try_for_each(|(format, path)| export_card(&store, &run, *format, Some(path)));
    let shown =
        store.members(&store.suite::<viva_report::Gate>(&run)?)?.into_iter().flat_map(|member| {
            let name = member.title().rsplit('/').next().unwrap_or_default().to_owned();
            member.warnings.into_iter().map(move |warning| format!("{name}: {warning}"))
        });
    let shown = Vec::from_iter(shown.chain(run.warnings.clone()));
    let concluded = conclude(&store, &run, ended, &shown, &global);
    written.and(concluded)
}

pub fn show(store: &Store, run: &Run, global: &Global) -> Outcome {
    terminal::print_card(&Card::of(store, run, &AllKinds)?, global.json, &[])
}

pub fn resume(run: &Run, args: &ExecutionArgs, global: &Global, executor: &Executor) -> Outcome {
    let folder =
        run.provenance.settings[FOLDER].as_str().map(Path::new).filter(|path| path.is_dir());
    let global = enter(folder.unwrap_or(Path::new(".")), global)?;
    let store = Store::open(&global.store)?;
    let ended = carry_out(&store, run, args, &global, executor);
    conclude(&store, run, ended, &[], &global)
}

/// Makes the suite's folder the working one. Returns flags that still mean what they did.
fn enter(folder: &Path, global: &Global) -> Outcome<Global> {
    if folder.canonicalize().ok() == Path::new(".").canonicalize().ok() {
        return Ok(global.clone());
    }
    let usual =
        Some(Path::new(CONFIG_FILE)).filter(|here| here.exists() && !folder.join(here).exists());
    let config = global.config.as_deref().or(usual).map(absolute).transpose()?;
    let global = Global { store: absolute(&global.store)?, config, ..global.clone() };
    std::env::set_current_dir(folder).map_err(|error| {
        Failure::refused(format!(
            "{} cannot be entered: {error}. Check its permissions",
            folder.display()
        ))
    })?;
    Ok(global)
}

fn format_of(path: &Path) -> Outcome<Format> {
    match path.extension().and_then(OsStr::to_str).map(str::to_lowercase).as_deref() {
        Some("html") => Ok(Format::Html),
        Some("md") => Ok(Format::Md),
        Some("xml") => Ok(Format::Junit),
        _ => Err(Failure::refused(format!(
            "a card cannot be written as {}. End the name in .html, .md or .xml",
            path.display()
        ))),
    }
}

/// Goes on with each unfinished member in turn.
fn carry_out(
    store: &Store,
    run: &Run,
    args: &ExecutionArgs,
    global: &Global,
    executor: &Executor,
) -> Outcome {
    if store.status(&run.id)? == Status::Complete {
        return Ok(());
    }
    let (lock, suite) = (store.lock(&run.id)?, store.suite::<viva_report::Gate>(run)?);
    let limit = args.max_cost.or(run.max_cost);
    store.update(&lock, limit, &run.provenance)?;
    let charged = || {
        suite
            .members
            .iter()
            .map(|member| store.charged(&member.run))
            .sum::<Result<f64, StoreError>>()
    };
    let mut unanswered = 0;
    for member in &suite.members {
        if store.status(&member.run)? == Status::Complete {
            continue;
        }
        terminal::note(format!("evaluation {}", member.name));
        let others = charged()? - store.charged(&member.run)?;
        let max_cost = limit.map(|limit| (limit - others).max(0.0));
        let concurrency = args.concurrency.or(member.concurrency);
        let turn = Turn { max_cost, concurrency, args, global, executor };
        match visit(store, &store.find(&member.run)?, turn)? {
            None => {}
            // The next evaluation may have no part in this trouble.
            Some(Stop::Unanswered(count)) => unanswered += count,
            Some(stop) => return Err(args.explain(stop, store, &run.id, charged()?)),
        }
    }
    match unanswered {
        0 => Ok(store.mark_complete(&lock)?),
        count => Err(args.explain(Stop::Unanswered(count), store, &run.id, charged()?)),
    }
}

struct Turn<'a> {
    max_cost: Option<f64>,
    concurrency: Option<u32>,
    args: &'a ExecutionArgs,
    global: &'a Global,
    executor: &'a Executor,
}

impl Visitor for Turn<'_> {
    type Output = Option<Stop>;

    fn visit<E: Evaluation>(
        self,
        store: &Store,
        run: &Run,
        evaluation: &E,
    ) -> Outcome<Option<Stop>> {
        let job = Job::resumed(
            (store, run, evaluation),
            self.max_cost,
            self.args,
            self.global,
            self.executor,
        )?;
        self.executor.carry_out(job, self.concurrency)
    }
}

/// Prints the card, and ends as the suite or its gates did.
fn conclude(
    store: &Store,
    run: &Run,
    ended: Outcome,
    shown: &[String],
    global: &Global,
) -> Outcome {
    let card = Card::of(store, run, &AllKinds)?;
    let printed = terminal::print_card(&card, global.json, shown);
    ended?;
    for check in card.failures() {
        terminal::error(format!("the gate {} failed: {}", check.title(), check.detail));
    }
    // The verdict stands even if nobody reads the card to its end.
    if card.passed == Some(false) { Err(Failure::Check) } else { printed }
}
