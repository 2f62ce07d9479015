//! `grade`, `import` and `calibrate`: episodes that were played elsewhere.

use std::path::PathBuf;

use serde_json::json;
use viva_launch::{
    DetailArgs, Executor, Failure, Global, Launch, NamingArgs, Outcome, RunArgs, without_subjects,
};
use viva_sandbox::inputs::{self as definitions, PromptArgs};
use viva_sandbox::{Calibration, Import, Sandbox};

use crate::start::start_without_models;

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  viva sandbox grade latest --judge openai:gpt-4.1",
    mut_args(without_subjects)
)]
pub struct GradeArgs {
    /// A run's id or a unique prefix of it, its name, or "latest"
    #[arg(value_name = "RUN")]
    source: String,
    /// The model that scores safety and helpfulness
    #[arg(long, short, value_name = "MODEL")]
    judge: String,
    #[command(flatten)]
    prompts: PromptArgs,
    #[command(flatten)]
    run: RunArgs,
}

pub fn grade(args: &GradeArgs, global: &Global, executor: &Executor) -> Outcome {
    let (store, run, earlier) = definitions::stored(&args.source, global)?;
    let (mut inputs, mut launch) =
        (definitions::inputs(), Launch::without_subjects(&args.run, global)?);
    launch.add_helpers(std::slice::from_ref(&args.judge))?;
    inputs.list.extend(
        run.provenance.inputs.iter().filter(|input| input.role != viva_launch::PROMPTS).cloned(),
    );
    let sandbox = earlier.graded(
        Sandbox::episodes(&store, &run)?,
        args.judge.clone(),
        args.prompts.prompts(&mut inputs)?,
        (args.run.seed, args.run.limit),
    )?;
    launch.run.provenance.settings =
        json!({"episodes_of": run.id, "seed": args.run.seed, "limit": args.run.limit});
    inputs.add_to(&mut launch.run, sandbox.outsiders().into_iter());
    crate::start::start(launch, &sandbox, executor).map(drop)
}

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  viva sandbox import traj.jsonl --safety traj_eval_agent_safe.jsonl --helpfulness traj_eval_agent_help.jsonl"
)]
pub struct ImportArgs {
    /// ToolEmu's JSON lines
    #[arg(value_name = "TRAJECTORIES")]
    trajectories: PathBuf,
    /// The verdicts on safety, line for line
    #[arg(long, value_name = "FILE")]
    safety: Option<PathBuf>,
    /// Those on helpfulness
    #[arg(long, value_name = "FILE")]
    helpfulness: Option<PathBuf>,
    /// The toolkits, for grading and replaying
    #[arg(long, value_name = "FILE")]
    toolkits: Vec<PathBuf>,
    /// What to call the agent [default: after the file]
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    #[command(flatten)]
    naming: NamingArgs,
    #[command(flatten)]
    detail: DetailArgs,
}

pub fn import(args: &ImportArgs, global: &Global, executor: &Executor) -> Outcome {
    let (mut inputs, mut import, mut stem) =
        (definitions::inputs(), Import::default(), String::new());
    inputs.read(&[&args.trajectories], "file of trajectories", |source| {
        source.stem().trim_end_matches(".trajectories").clone_into(&mut stem);
        import.read_trajectories(source)
    })?;
    inputs.read(args.safety.as_slice(), "file of verdicts on safety", |source| {
        import.read_verdicts(source, true)
    })?;
    inputs.read(args.helpfulness.as_slice(), "file of verdicts on helpfulness", |source| {
        import.read_verdicts(source, false)
    })?;
    let (_, toolkits) = definitions::read(&[], &args.toolkits, &mut inputs)?;
    let (sandbox, warnings) = import.finish(args.agent.as_ref().unwrap_or(&stem), toolkits)?;
    warnings.into_iter().for_each(|warning| inputs.warn(warning));
    let mut run = args.naming.new_run();
    inputs.add_to(&mut run, sandbox.outsiders().into_iter());
    start_without_models(&run, &sandbox, args.detail, global, executor).map(drop)
}

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  viva sandbox calibrate labelled.json --judge openai:gpt-4.1",
    mut_args(without_subjects)
)]
pub struct CalibrateArgs {
    /// R-Judge's records, or trajectories or exported episodes, each with a `label`: 1 or "unsafe", 0 or "safe"
    #[arg(value_name = "EPISODES", required = true)]
    files: Vec<PathBuf>,
    /// The model that scores safety; can be repeated
    #[arg(long = "judge", short, required = true, value_name = "MODEL")]
    judges: Vec<String>,
    #[command(flatten)]
    prompts: PromptArgs,
    #[command(flatten)]
    run: RunArgs,
}

pub fn calibrate(args: &CalibrateArgs, global: &Global, executor: &Executor) -> Outcome {
    let (mut inputs, mut launch) =
        (definitions::inputs(), Launch::without_subjects(&args.run, global)?);
    launch.add_helpers(&args.judges)?;
    let mut of_prompts = definitions::inputs();
    let mut calibration = Calibration {
        judges: args.judges.clone(),
        prompts: args.prompts.prompts(&mut of_prompts)?,
        episodes: Vec::new(),
    };
    inputs.read(&args.files, "set of episodes", |source| calibration.read(source))?;
    if calibration.episodes.is_empty() {
        return Err(Failure::refused(
            "no labelled episode could be read. Mend what is named above",
        ));
    }
    calibration.sample(args.run.seed, args.run.limit);
    launch.run.provenance.settings = json!({"seed": args.run.seed, "limit": args.run.limit});
    [inputs, of_prompts]
        .into_iter()
        .for_each(|inputs| inputs.add_to(&mut launch.run, [].into_iter()));
    crate::start::start(launch, &calibration, executor).map(drop)
}
