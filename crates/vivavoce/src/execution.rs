//! Carries a stored run to its end or to an interruption, and prints its report.

use std::io;
use std::mem::ManuallyDrop;
use std::num::NonZeroUsize;

use tokio::runtime::{Builder, Runtime};
#[cfg(unix)]
use tokio::signal::unix::{SignalKind, signal};
use viva_run::{Claim, Detail, Evaluation, Roster, Runner, Stop, Store, report};

use crate::failure::{Failure, Outcome};
use crate::progress::Progress;
use crate::terminal;

/// How a run is carried out and shown. None of this changes its result.
#[derive(clap::Args)]
pub struct ExecutionArgs {
    /// How many items are in progress at once
    #[arg(long, default_value = "2", value_name = "N", value_parser = clap::value_parser!(u16).range(1..=4096))]
    concurrency: u16,
    #[command(flatten)]
    pub detail: DetailArgs,
}

#[derive(clap::Args)]
pub struct DetailArgs {
    /// Show every group in the table, not just the largest
    #[arg(long)]
    all_groups: bool,
}

impl DetailArgs {
    pub fn level(&self) -> Detail {
        if self.all_groups { Detail::Full } else { Detail::Brief }
    }
}

/// The runtime is never dropped: that would wait for a pass whose result nobody will read.
pub struct Executor(ManuallyDrop<Runtime>);

/// A claimed run, ready to go on.
pub struct Job<'a, E> {
    pub store: &'a Store,
    pub claim: Claim,
    pub evaluation: &'a E,
    pub roster: &'a dyn Roster,
    /// Warnings that the user has seen already.
    pub shown: &'a [String],
}

impl Executor {
    pub fn new() -> io::Result<Self> {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        // Unless SIGXFSZ is caught, a limit on file size kills the process instead of failing a write.
        #[cfg(unix)]
        runtime.block_on(async { signal(SignalKind::from_raw(25)).map(drop) })?;
        Ok(Self(ManuallyDrop::new(runtime)))
    }

    pub fn block_on<T>(&self, work: impl Future<Output = T>) -> T {
        self.0.block_on(work)
    }

    pub fn finish<E: Evaluation>(
        &self,
        job: Job<'_, E>,
        args: &ExecutionArgs,
        json: bool,
    ) -> Outcome {
        let Job { store, claim, evaluation, roster, shown } = job;
        let id = claim.run().to_owned();
        let concurrency = NonZeroUsize::new(args.concurrency.into()).unwrap_or(NonZeroUsize::MIN);
        let runner =
            Runner { store, claim: &claim, roster, observer: &Progress::default(), concurrency };
        let outcome = self.block_on(runner.run(evaluation, interruption()));
        drop(claim);

        let report = store.find(&id).and_then(|run| report(store, &run, evaluation));
        let printed = report
            .map_err(Failure::from)
            .and_then(|report| terminal::print_report(&report, json, args.detail.level(), shown));
        let resume = format!("viva resume {id} --store {}", store.folder().display());
        match outcome {
            Ok(()) => printed,
            Err(Stop::Interrupted) => {
                Err(Failure::Stopped(format!("interrupted. Continue with `{resume}`")))
            }
            Err(cause) => Err(Failure::Stopped(format!("{cause}. Then continue with `{resume}`"))),
        }
    }
}

/// Completes on Ctrl-C or a request to terminate.
async fn interruption() {
    #[cfg(unix)]
    let terminated = async { signal(SignalKind::terminate()).ok()?.recv().await };
    #[cfg(not(unix))]
    let terminated = async { None::<()> };
    tokio::select! {
        Ok(()) = tokio::signal::ctrl_c() => {}
        Some(()) = terminated => {}
        else => std::future::pending().await,
    }
}
