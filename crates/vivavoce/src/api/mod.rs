//! The library's public face. Its types are its own, so that those of the crates below can change.

mod custom;
mod evaluation;
mod model;
mod report;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::Parser;
use viva_model::ModelError;
use viva_store::{Run, Status, Store};

use crate::Global;
use crate::commands::exam;
use crate::execution::{ExecutionArgs, Executor, Job};
use crate::failure::{Failure, Outcome};
use crate::kinds::{Visitor, visit};
use crate::launch::{Launch, RunArgs};

pub(crate) use self::custom::Custom;
pub use self::evaluation::{Chat, Evaluation, Item, Measure};
pub use self::model::{Message, Model, Request, Score};
pub use self::report::{Error, Metric, Report};

/// Why a [`Model`] or an [`Evaluation`] of yours could not do its part.
pub type Cause = Box<dyn std::error::Error + Send + Sync>;

/// A store of runs, with the models and evaluations that you have plugged in.
///
/// Its methods block until their run ends. Progress and warnings go to standard error.
#[derive(Clone)]
pub struct Viva {
    global: Global,
    evaluations: BTreeMap<String, Arc<dyn Evaluation>>,
}

/// The flags of a run, as the command line has them.
#[derive(Clone, Debug, Default)]
pub struct Settings(Vec<String>);

impl Settings {
    /// With every flag at its default, and no model yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a model to be measured: one that is plugged in, or any that `--model` takes.
    #[must_use]
    pub fn model(self, name: &str) -> Self {
        self.flag("model", name)
    }

    /// Adds a flag that has a value, such as `flag("limit", 200)`.
    #[must_use]
    pub fn flag(mut self, name: &str, value: impl Display) -> Self {
        self.0.push(format!("--{name}={value}"));
        self
    }

    /// Adds a flag that has none, such as `switch("no-cache")`.
    #[must_use]
    pub fn switch(mut self, name: &str) -> Self {
        self.0.push(format!("--{name}"));
        self
    }

    fn parse<A: clap::Args>(&self, file: Option<&Path>) -> Outcome<A> {
        let file = file.into_iter().flat_map(|file| ["--".into(), file.into()]);
        let parsed = Flags::try_parse_from(self.0.iter().map(OsString::from).chain(file));
        parsed.map(|Flags { args }| args).map_err(|error| {
            Failure::refused(format!(
                "{}. See the flags with `viva exam run --help`",
                Failure::gist(&error)
            ))
        })
    }
}

#[derive(Parser)]
#[command(no_binary_name = true, disable_help_flag = true)]
struct Flags<A: clap::Args> {
    #[command(flatten)]
    args: A,
}

#[derive(clap::Args)]
struct CustomArgs {
    #[arg(long = "model", required = true)]
    models: Vec<String>,
    #[command(flatten)]
    run: RunArgs,
}

impl Viva {
    /// Keeps runs in this folder, which `viva --store` can open too.
    pub fn new(store: impl Into<PathBuf>) -> Self {
        Self {
            global: Global { store: store.into(), ..Global::default() },
            evaluations: BTreeMap::new(),
        }
    }

    /// Takes aliases and prices from this file, in place of the working folder's `viva.toml`.
    #[must_use]
    pub fn with_config(mut self, file: impl Into<PathBuf>) -> Self {
        self.global.config = Some(file.into());
        self
    }

    /// Plugs a model in, for [`Settings::model`] to name.
    #[must_use]
    pub fn with_model(mut self, name: &str, model: impl Model) -> Self {
        self.global.plugged.insert(name.to_owned(), model::plugged(model));
        self
    }

    /// Adds an evaluation, for [`Viva::evaluate`] to name.
    #[must_use]
    pub fn with_evaluation(mut self, name: &str, evaluation: impl Evaluation) -> Self {
        self.evaluations.insert(name.to_owned(), Arc::new(evaluation));
        self
    }

    /// Does what `viva exam run` does with a file, a folder or a known data set.
    pub fn exam(&self, bank: impl AsRef<Path>, settings: &Settings) -> Result<Report, Error> {
        let bank = bank.as_ref();
        on_own_thread(|executor| {
            let args = settings.parse::<exam::Args>(Some(bank))?;
            let (launch, exam) = exam::plan(&args, &self.global)?;
            self.start(launch, &exam, executor)
        })
    }

    /// Runs an evaluation that you have added. It takes the flags that all runs share.
    pub fn evaluate(&self, name: &str, settings: &Settings) -> Result<Report, Error> {
        on_own_thread(|executor| {
            let args = settings.parse::<CustomArgs>(None)?;
            let mut launch = Launch::new(&args.models, &args.run, &self.global)?;
            let custom = Custom::plan(name, self.evaluation(name)?, &mut launch)?;
            self.start(launch, &custom, executor)
        })
    }

    /// Finishes a run that stopped early, or gives a finished one's report. `run` is an id, a name
    /// or `latest`. Of `settings`, it takes those of `viva resume`.
    pub fn resume(&self, run: &str, settings: &Settings) -> Result<Report, Error> {
        on_own_thread(|executor| {
            let (args, store) = (settings.parse(None)?, Store::open(&self.global.store)?);
            let (run, resume) =
                (store.find(run)?, Resume { args: &args, global: &self.global, executor });
            if run.kind != <Custom as viva_run::Evaluation>::KIND
                || store.status(&run.id)? == Status::Complete
            {
                return visit(&store, &run, resume);
            }
            let stored = viva_run::load_evaluation::<Custom>(&store, &run)?;
            let code = self.evaluation(&stored.name)?;
            resume.visit(&store, &run, &stored.with_code(code)?)
        })
    }

    fn evaluation(&self, name: &str) -> Outcome<Arc<dyn Evaluation>> {
        self.evaluations.get(name).cloned().ok_or_else(|| {
            Failure::refused(format!(
                "there is no evaluation \"{name}\". Add it with Viva::with_evaluation"
            ))
        })
    }

    fn start<E: viva_run::Evaluation>(
        &self,
        launch: Launch<'_>,
        evaluation: &E,
        executor: &Executor,
    ) -> Outcome<Ended> {
        let RunArgs { execution, dry_run, .. } = launch.args;
        if *dry_run {
            return Err(Failure::refused("the library has no dry run. Leave dry-run out"));
        }
        let ready = launch.open(evaluation, execution, executor)?;
        finish(ready.start(&Store::create(&self.global.store)?, evaluation)?, execution, executor)
    }
}

/// A run that began: its report, or why it stopped.
type Ended = Result<Report, Error>;

fn finish<E: viva_run::Evaluation>(
    job: Job<'_, E>,
    args: &ExecutionArgs,
    executor: &Executor,
) -> Outcome<Ended> {
    let (store, evaluation, id) = (job.store, job.evaluation, job.lock.run().to_owned());
    Ok(match executor.carry_out(job, args.concurrency)? {
        Some(stop) => Err(Error::stopped(id, &stop)),
        None => concluded(&viva_report::report(store, &store.find(&id)?, evaluation)?),
    })
}

fn concluded(report: &viva_report::Report) -> Ended {
    match report.errors.is_empty() {
        true => Ok(Report::of(report)),
        false => Err(Error::failed(report)),
    }
}

struct Resume<'a> {
    args: &'a ExecutionArgs,
    global: &'a Global,
    executor: &'a Executor,
}

impl Visitor for Resume<'_> {
    type Output = Ended;

    fn visit<E: viva_run::Evaluation>(
        self,
        store: &Store,
        run: &Run,
        evaluation: &E,
    ) -> Outcome<Ended> {
        if store.status(&run.id)? == Status::Complete {
            return Ok(concluded(&viva_report::report(store, run, evaluation)?));
        }
        let Self { args, global, executor } = self;
        let max_cost = args.max_cost.or(run.max_cost);
        finish(
            Job::resumed((store, run, evaluation), max_cost, args, global, executor)?,
            args,
            executor,
        )
    }
}

/// The caller's thread may belong to an async runtime, inside which no other can start.
fn on_own_thread(work: impl FnOnce(&Executor) -> Outcome<Ended> + Send) -> Ended {
    let ended = std::thread::scope(|scope| {
        let thread = std::thread::Builder::new()
            .stack_size(8 << 20)
            .spawn_scoped(scope, || Executor::embedded(work))?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?
    });
    ended.map_err(Error::refused)?
}

/// Runs the user's code, which may block. A pool could fill with evaluations that wait for models.
async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, ModelError> {
    let (sender, receiver) = tokio::sync::oneshot::channel();
    std::thread::Builder::new().spawn(move || drop(sender.send(work()))).map_err(|error| {
        ModelError::Unavailable(format!("no thread can be started: {error}. Lower the concurrency"))
    })?;
    receiver.await.map_err(|_| {
        ModelError::Unavailable(
            "the program's own model or evaluation panicked. Mend it".to_owned(),
        )
    })
}
