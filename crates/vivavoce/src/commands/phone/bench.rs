//! `bench`, `check` and `rank`: a suite of tasks.

use std::path::{Path, PathBuf};

use viva_phone::{Condition, DocsFolder, Phone, Settings, Suite, Work, starter};
use viva_report::report;
use viva_run::Evaluation;

use super::agent::{AgentArgs, AgentLaunch, PlayArgs};
use super::device::{DeviceArgs, read_docs};
use super::replay::ScriptArgs;
use super::tasks::{EXPLORE_STEPS, demonstrations};
use crate::commands::{choice, count};
use crate::execution::{DetailArgs, Executor};
use crate::failure::{Failure, Outcome};
use crate::inputs::{Inputs, Wanted};
use crate::launch::Launch;
use crate::models::MODEL_HELP;
use crate::{Global, data_sets, terminal};

#[derive(clap::Args)]
struct SuiteArgs {
    /// A file, starter, appagent, or miniwob:DIR with MiniWoB++'s html folder
    #[arg(default_value = data_sets::STARTER)]
    suite: PathBuf,
    /// Play only these tasks
    #[arg(long = "task", value_name = "NAME", num_args = 1.., value_delimiter = ',')]
    names: Vec<String>,
}

impl SuiteArgs {
    fn read(&self, inputs: &mut Inputs) -> Outcome<Suite> {
        if let Some(folder) = self.suite.to_string_lossy().strip_prefix("miniwob:") {
            let suite = Suite::miniwob(Path::new(folder), &self.names)?;
            inputs.add_digest("suite", &self.suite, &suite.tasks)?;
            return Ok(suite);
        }
        let [file] = &data_sets::expand(&self.suite, &["yaml", "yml", "toml", "json", "md"])?[..]
        else {
            return Err(Failure::refused(format!(
                "{} holds several files. Name the suite's",
                self.suite.display()
            )));
        };
        let source = if file == Path::new(data_sets::STARTER) && !file.exists() {
            starter()
        } else {
            data_sets::open(file)?
        };
        inputs.list.push(crate::banks::input("suite", &source));
        let (mut suite, reading) = Suite::read(source, file.parent().unwrap_or(Path::new("")))?;
        inputs.note(reading);
        if let Some(name) =
            self.names.iter().find(|&name| suite.tasks.iter().all(|task| task.name != *name))
        {
            let known =
                Vec::from_iter(suite.tasks.iter().take(50).map(|task| &*task.name)).join(", ");
            return Err(Failure::refused(format!(
                "there is no usable task named {name}. Choose from {known}"
            )));
        }
        suite.tasks.retain(|task| self.names.is_empty() || self.names.contains(&task.name));
        if suite.tasks.is_empty() {
            return Err(Failure::refused(format!(
                "{} has no task to play. List some under `tasks`, or mend what is named above",
                self.suite.display()
            )));
        }
        Ok(suite)
    }
}

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  \
    viva phone bench starter --model openai:gpt-4.1 --ablation\n  \
    viva phone bench miniwob:miniwob/html --model hf:HuggingFaceTB/SmolLM2-360M-Instruct --repeats 3\n  \
    viva phone bench tasks.yaml --model M --device android:emulator-5554 --device android:emulator-5556",
    mut_arg("limit", |flag| flag.help("Play a seeded sample of N tasks; a larger N contains the smaller")),
    mut_arg("seed", |flag| flag.help("Decides the sample, MiniWoB++'s problems, and sampled replies")),
    mut_arg("repeats", |flag| flag.help("Play each task N times; it still counts once"))
)]
pub struct Args {
    #[command(flatten)]
    suite: SuiteArgs,
    #[arg(long = "model", short, required = true, value_name = "MODEL", help = format!("{MODEL_HELP}; can be repeated"))]
    models: Vec<String>,
    /// Give the agents the documents in this folder, Viva's or AppAgent's [default: none]
    #[arg(long, value_name = "DIR")]
    docs: Option<PathBuf>,
    /// Play under every condition, as in AppAgent's Table 1
    #[arg(long)]
    ablation: bool,
    /// Play under these conditions
    #[arg(long = "condition", value_name = "NAME", value_delimiter = ',', value_parser = choice(Condition::NAMED), conflicts_with = "ablation")]
    conditions: Vec<Condition>,
    /// The most steps in which an app is explored
    #[arg(long, default_value_t = EXPLORE_STEPS, value_name = "N", value_parser = count(1..=1000))]
    explore_steps: usize,
    #[command(flatten)]
    play: PlayArgs,
    #[command(flatten)]
    device: DeviceArgs,
    #[command(flatten, next_help_heading = "The models")]
    agent_model: AgentArgs,
}

pub fn run(args: &Args, global: &Global, executor: &Executor) -> Outcome {
    let (launch, phone) = plan(args, global)?;
    launch.start(&phone, executor)
}

pub fn plan<'a>(args: &'a Args, global: &'a Global) -> Outcome<(Launch<'a>, Phone)> {
    let mut inputs = Inputs::default();
    let mut suite = args.suite.read(&mut inputs)?;
    let mut conditions = Vec::from_iter(
        Condition::NAMED
            .iter()
            .filter(|(_, condition)| args.ablation || args.conditions.contains(condition)),
    );
    let mut has_documents = false;
    for (name, app) in suite.apps.iter_mut() {
        // A suite's own documents are one of the conditions.
        if conditions.is_empty() {
            app.docs = Default::default();
        }
        let Some(docs) = args.docs.as_ref().filter(|_| !name.is_empty()) else { continue };
        let docs_folder = DocsFolder::of(docs, name)?;
        let own = read_docs(&docs_folder, &mut inputs)?;
        if conditions.iter().any(|(_, condition)| *condition == Condition::Demonstrated) {
            app.demonstrations = demonstrations(&docs_folder.demonstrations(), &mut inputs)?;
        }
        has_documents |= !own.is_empty() || !app.demonstrations.is_empty();
        app.docs.entries.splice(..0, own.entries);
        app.docs.notes.extend(own.notes);
    }
    if let Some(docs) = args.docs.as_ref().filter(|_| !has_documents) {
        return Err(Failure::refused(format!(
            "{} has no documents for the suite's apps. Check the folder, and each task's `app`",
            docs.display()
        )));
    }
    for (name, _) in conditions.extract_if(.., |(_, condition)| !suite.supports(*condition)) {
        let lack = format!(
            "the suite has nothing for the condition \"{name}\". Give its apps `practice` and `documents`, or name some with --docs"
        );
        if args.ablation { inputs.warn(lack) } else { return Err(Failure::refused(lack)) }
    }
    let pool = args.device.pool(&mut suite, None)?;
    let launch =
        AgentLaunch::new(&args.models, args.play.guard.as_ref(), &args.agent_model, global)?;
    let work = Work::Play {
        agents: launch.agents.clone(),
        conditions: conditions.into_iter().map(|(_, condition)| *condition).collect(),
    };
    let settings = Settings { explore_steps: args.explore_steps, ..args.play.settings() };
    launch.plan((suite, pool), work, settings, inputs)
}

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
    let votes = Inputs::default().votes(sources, &global.store, Wanted::default())?;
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
