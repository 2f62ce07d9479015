//! What every command that starts a run shares: its flags, the dry run, and the start itself.

use serde_json::json;
use viva_run::{
    Counts, Estimate, Evaluation, NewRun, Provenance, REPORT_VERSION, Store, Terms, dollars,
    forecast,
};

use crate::commands::count;
use crate::config::Config;
use crate::execution::{DetailArgs, ExecutionArgs, Executor, Job, require_prices};
use crate::failure::{Failure, Outcome};
use crate::models::{Choice, EngineArgs, Flags, Models, SamplingArgs};
use crate::{Global, terminal};

#[derive(clap::Args)]
#[command(next_help_heading = "The run")]
pub struct RunArgs {
    /// Ask a seeded sample of N questions; a larger N contains the smaller
    #[arg(long, value_name = "N", value_parser = count(1..))]
    pub limit: Option<usize>,
    /// Decides the sample, the drawn options, their order, and sampled replies
    #[arg(long, default_value = "0", value_name = "N")]
    pub seed: u64,
    /// Sample each reply N times; a question still counts once
    #[arg(long, default_value = "1", value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1000))]
    pub repeats: u32,
    #[command(flatten)]
    naming: NamingArgs,
    /// Reuse no other run's replies
    #[arg(long)]
    no_cache: bool,
    /// Show the run's calls, tokens, cost and first prompt; nothing is sent, loaded or stored
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    pub execution: ExecutionArgs,
    #[command(flatten)]
    sampling: SamplingArgs,
    #[command(flatten)]
    engine: EngineArgs,
}

impl RunArgs {
    pub fn system(&self) -> Option<String> {
        self.sampling.preset().system
    }
}

/// For `mut_args`: hides the flags that say how subjects reply, in a command that has none.
pub fn without_subjects(flag: clap::Arg) -> clap::Arg {
    match flag.get_id().as_str() {
        "repeats" | "max_tokens" | "temperature" | "top_p" | "stop" | "system"
        | "reasoning_effort" => flag.hide(true),
        "seed" => flag.help("Decides the sample"),
        _ => flag,
    }
}

#[derive(clap::Args)]
pub struct NamingArgs {
    /// A name by which to find the run
    #[arg(long, value_parser = run_name)]
    name: Option<String>,
    /// A tag for the run; can be repeated
    #[arg(long = "tag", value_name = "TAG")]
    tags: Vec<String>,
}

impl NamingArgs {
    pub fn new_run(&self) -> NewRun {
        NewRun {
            name: self.name.clone(),
            tags: self.tags.clone(),
            provenance: provenance(),
            ..NewRun::default()
        }
    }
}

/// For a run that asks no model. Returns its id.
pub fn start_without_models<E: Evaluation>(
    run: &NewRun,
    evaluation: &E,
    detail: DetailArgs,
    global: &Global,
    executor: &Executor,
) -> Outcome<String> {
    let store = Store::create(&global.store)?;
    let claim = store.start(run, evaluation)?;
    let id = claim.run().to_owned();
    let job = Job {
        store: &store,
        claim,
        evaluation,
        models: Models::default(),
        cluster: None,
        shown: &run.warnings,
        is_new: true,
        keeps_stdout: false,
    };
    let mut args = ExecutionArgs::default();
    args.detail = detail;
    executor.finish(job, &args, global.json).map(|()| id)
}

pub fn run_name(name: &str) -> Result<String, &'static str> {
    match name {
        "" | "latest" => Err("a run could not be found by that name; choose another"),
        _ => Ok(name.to_owned()),
    }
}

/// With Viva's version, and nothing else yet.
pub fn provenance() -> Provenance {
    Provenance { viva: env!("CARGO_PKG_VERSION").to_owned(), ..Provenance::default() }
}

/// A run whose models are chosen.
pub struct Launch<'a> {
    args: &'a RunArgs,
    global: &'a Global,
    config: Config,
    pub choices: Vec<Choice>,
    /// The evaluation adds its settings, inputs and warnings.
    pub run: NewRun,
    /// For what the run makes, so that no report is printed there.
    pub keeps_stdout: bool,
}

impl<'a> Launch<'a> {
    pub fn new(models: &[String], args: &'a RunArgs, global: &'a Global) -> Outcome<Self> {
        let config = Config::load(global.config.as_deref())?;
        let flags = Flags { preset: args.sampling.preset(), patience: args.execution.patience };
        let choices = Choice::all(models, &config, &flags)?;
        if args.execution.max_cost.is_some() {
            require_prices(choices.iter().map(|choice| &choice.terms))?;
        }
        for Terms { name, preset, .. } in choices.iter().map(|choice| &choice.terms) {
            if args.repeats > 1 && preset.temperature == Some(0.0) {
                terminal::warning(format!(
                    "at a temperature of 0, the repeats of {name} will be much alike"
                ));
            }
        }
        let run = NewRun {
            max_cost: args.execution.max_cost,
            ignores_cache: args.no_cache,
            ..args.naming.new_run()
        };
        Ok(Self { args, global, config, choices, run, keeps_stdout: false })
    }

    /// For a run in which only judges are asked.
    pub fn without_subjects(args: &'a RunArgs, global: &'a Global) -> Outcome<Self> {
        if args.repeats > 1 || args.sampling.preset() != Default::default() {
            return Err(Failure::refused(
                "this command asks only judges, and takes no flag for a subject's replies. Give the judge an alias in viva.toml",
            ));
        }
        Self::new(&[], args, global)
    }

    /// Models that help to measure others, which the flags for replies do not concern.
    pub fn add_helpers(&mut self, names: &[String]) -> Outcome<Vec<&Choice>> {
        let flags = Flags { patience: self.args.execution.patience, ..Flags::default() };
        let mut helpers = Choice::all(names, &self.config, &flags)?;
        if self.args.execution.max_cost.is_some() {
            require_prices(helpers.iter().map(|choice| &choice.terms))?;
        }
        helpers.retain(|helper| {
            self.choices.iter().all(|known| known.terms.name != helper.terms.name)
        });
        self.choices.extend(helpers);
        Ok(names
            .iter()
            .filter_map(|name| self.choices.iter().find(|choice| choice.terms.name == *name))
            .collect())
    }

    pub fn start<E: Evaluation>(self, evaluation: &E, executor: &Executor) -> Outcome {
        self.start_and_name(evaluation, executor).map(drop)
    }

    /// Returns the run's id, unless it is a dry run.
    pub fn start_and_name<E: Evaluation>(
        self,
        evaluation: &E,
        executor: &Executor,
    ) -> Outcome<Option<String>> {
        if self.args.dry_run {
            return self.describe(evaluation, executor).map(|()| None);
        }
        let Self { args, global, config, choices, mut run, keeps_stdout } = self;
        // A store that cannot be used should be known before a long download.
        Store::open(&global.store)?;
        let mut cluster = args.execution.cluster_for(evaluation, executor)?;
        let models = Models::open_on(cluster.as_mut(), choices, &config, args.engine.settings())?;
        let pins = models.pins()?;
        run.provenance
            .models
            .retain(|recorded| pins.iter().all(|pin| pin["name"] != recorded["name"]));
        run.provenance.models.extend(pins);
        let store = Store::create(&global.store)?;
        let claim = store.start(&run, evaluation)?;
        let id = claim.run().to_owned();
        let job = Job {
            store: &store,
            claim,
            evaluation,
            models,
            cluster,
            shown: &run.warnings,
            is_new: true,
            keeps_stdout,
        };
        executor.finish(job, &args.execution, global.json).map(|()| Some(id))
    }

    fn describe<E: Evaluation>(&self, evaluation: &E, executor: &Executor) -> Outcome {
        let terms = Vec::from_iter(self.choices.iter().map(|choice| &choice.terms));
        let forecast = executor.block_on(forecast(evaluation, &terms))?;
        let (items, rejected) = (evaluation.measurements(), self.run.rejected);
        let total: f64 = forecast.usage.iter().filter_map(|estimate| estimate.cost_usd).sum();
        if self.run.max_cost.is_some_and(|limit| total > limit) {
            terminal::warning(format!(
                "at about {} in all, the run would stop at --max-cost",
                dollars(total)
            ));
        }
        if self.global.json {
            return terminal::print_json(&json!({
                "version": REPORT_VERSION, "run": null, "kind": E::KIND, "status": "complete",
                "dry_run": true, "counts": Counts { items, rejected, ..Counts::default() },
                "metrics": [], "usage": forecast.usage, "warnings": self.run.warnings,
                "first_prompt": forecast.first_prompt,
            }));
        }
        terminal::print(|out| {
            writeln!(out, "Dry run: {items} items, before any replies from the cache.")?;
            for estimate in &forecast.usage {
                let Estimate { model, calls, input_tokens, output_tokens, .. } = estimate;
                writeln!(
                    out,
                    "  {}{}: {calls} calls, roughly {input_tokens} tokens in and {output_tokens} out; {}",
                    terminal::inert(model),
                    if estimate.role == viva_run::SUBJECT {
                        String::new()
                    } else {
                        format!(" as {}", estimate.role)
                    },
                    cost(estimate, &terms)
                )?;
            }
            writeln!(out, "\nThe first prompt, before any chat template:\n")?;
            let prompt = forecast.first_prompt.unwrap_or_default();
            prompt.lines().try_for_each(|line| writeln!(out, "  {}", terminal::inert(line)))
        })
    }
}

fn cost(estimate: &Estimate, terms: &[&Terms]) -> String {
    match estimate.cost_usd.zip(estimate.max_cost_usd) {
        Some((usual, most)) if most > usual => {
            format!(
                "about {}, or {} if every reply reaches --max-tokens",
                dollars(usual),
                dollars(most)
            )
        }
        Some((usual, _)) => format!("about {}", dollars(usual)),
        None if terms.iter().any(|terms| terms.name == estimate.model && terms.is_remote) => {
            "cost unknown, since viva.toml gives no price".to_owned()
        }
        None => "on this machine".to_owned(),
    }
}
