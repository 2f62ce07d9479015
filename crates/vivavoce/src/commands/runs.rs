//! `runs`, `show` and `resume`.

use jiff::tz::TimeZone;
use serde_json::json;
use viva_run::{Evaluation, Grid, Provenance, REPORT_VERSION, Run, Status, Store, report};

use crate::execution::{DetailArgs, ExecutionArgs, Executor, Job, require_prices};
use crate::failure::Outcome;
use crate::kinds::{Visitor, visit};
use crate::models::{Models, is_recorded};
use crate::{Global, terminal};

#[derive(clap::Args)]
pub struct RunArg {
    /// A run's id or a unique prefix of it, its name, or "latest"
    pub run: String,
}

#[derive(clap::Args)]
pub struct ListArgs {
    /// Only runs with this tag
    #[arg(long)]
    tag: Option<String>,
}

#[derive(clap::Args)]
pub struct ShowArgs {
    #[command(flatten)]
    run: RunArg,
    #[command(flatten)]
    detail: DetailArgs,
}

#[derive(clap::Args)]
pub struct ResumeArgs {
    #[command(flatten)]
    run: RunArg,
    #[command(flatten)]
    execution: ExecutionArgs,
}

pub fn list(args: &ListArgs, global: &Global) -> Outcome {
    let store = Store::open(&global.store)?;
    let (mut documents, mut rows) = (Vec::new(), Vec::new());
    for run in store
        .runs()?
        .into_iter()
        .filter(|run| args.tag.as_ref().is_none_or(|tag| run.tags.contains(tag)))
    {
        let (status, counts) = (store.status(&run.id)?, store.counts(&run)?);
        let models: Vec<&str> = run.provenance.model_names().collect();
        documents.push(json!({
            "run": run.id, "name": run.name, "tags": run.tags, "kind": run.kind, "status": status,
            "created": run.created, "models": models, "counts": counts,
        }));
        rows.push(vec![
            run.id.clone(),
            run.name.clone().unwrap_or_default(),
            run.created
                .to_zoned_datetime(TimeZone::system())
                .strftime("%Y-%m-%d %H:%M")
                .to_string(),
            run.kind.clone(),
            models.join(", "),
            status.to_string(),
            format!("{}/{}", counts.scored + counts.unscored, counts.items),
        ]);
    }
    if global.json {
        return terminal::print_json(&json!({"version": REPORT_VERSION, "runs": documents}));
    }
    if rows.is_empty() {
        terminal::note(format!(
            "{} holds no such runs. Start one with `viva exam run`",
            global.store.display()
        ));
        return Ok(());
    }
    let header =
        ["run", "name", "started", "kind", "models", "status", "items"].map(str::to_owned).into();
    let grid = Grid {
        title: format!("Runs in {}", global.store.display()),
        header,
        name_columns: 6,
        rows,
        notes: Vec::new(),
    };
    terminal::print(|out| terminal::write_grid(out, &grid))
}

pub fn show(args: &ShowArgs, global: &Global) -> Outcome {
    visit(&global.store, &args.run.run, Show { detail: &args.detail, json: global.json })
}

pub fn resume(args: &ResumeArgs, global: &Global, executor: &Executor) -> Outcome {
    visit(&global.store, &args.run.run, Resume { args: &args.execution, global, executor })
}

struct Show<'a> {
    detail: &'a DetailArgs,
    json: bool,
}

impl Visitor for Show<'_> {
    fn visit<E: Evaluation>(self, store: &Store, run: &Run, evaluation: &E) -> Outcome {
        terminal::print_report(
            &report(store, run, evaluation)?,
            self.json,
            self.detail.level(),
            &[],
        )
    }
}

struct Resume<'a> {
    args: &'a ExecutionArgs,
    global: &'a Global,
    executor: &'a Executor,
}

impl Visitor for Resume<'_> {
    fn visit<E: Evaluation>(self, store: &Store, run: &Run, evaluation: &E) -> Outcome {
        if store.status(&run.id)? == Status::Complete {
            return Show { detail: &self.args.detail, json: self.global.json }
                .visit(store, run, evaluation);
        }
        let claim = store.claim(&run.id)?;
        let config = self.global.config.as_deref();
        let (pins, heard) = (&run.provenance.models, store.models_heard(&run.id)?);
        let mut cluster = self.args.cluster_for(evaluation, self.executor)?;
        let models =
            Models::open_again(cluster.as_mut(), pins, &heard, config, self.args.patience)?;
        let max_cost = self.args.max_cost.or(run.max_cost);
        if max_cost.is_some() {
            require_prices(models.terms())?;
        }
        for (terms, price) in models.terms().filter_map(|terms| Some((terms, terms.price?))) {
            store.price_calls(&claim, &terms.name, price)?;
        }
        let recorded = pins.iter().filter(|pin| is_recorded(pin)).cloned();
        let pins = recorded.chain(models.pins()?).collect();
        store.update(&claim, max_cost, &Provenance { models: pins, ..run.provenance.clone() })?;
        let job = Job {
            store,
            claim,
            evaluation,
            models,
            cluster,
            shown: &[],
            is_new: false,
            keeps_stdout: false,
        };
        self.executor.finish(job, self.args, self.global.json)
    }
}
