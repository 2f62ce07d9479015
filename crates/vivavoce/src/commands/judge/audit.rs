use std::path::PathBuf;

use viva_judge::{Audit, AuditMaterial, read_pairs};

use super::panel::PanelArgs;
use crate::Global;
use crate::execution::Executor;
use crate::failure::{Failure, Outcome};
use crate::inputs::{Inputs, Wanted};
use crate::launch::{Launch, RunArgs, without_subjects};

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  \
    viva judge audit --judge openai:gpt-4.1 --pairs llmbar\n  \
    viva judge audit --judge openai:gpt-4 --questions mt-bench --answers mt-bench-answers --people mt-bench-votes --own gpt-4",
    mut_arg("limit", |flag| flag.help("Put a seeded sample of N trials of each probe")),
    mut_args(without_subjects)
)]
pub struct Args {
    /// Pairs of answers with the better one labelled, such as llmbar [default: built-in sums]
    #[arg(long, value_name = "FILE", num_args = 1..)]
    pairs: Vec<PathBuf>,
    /// Questions for the probes of position [default: built in]
    #[arg(long, value_name = "FILE", requires = "answers")]
    questions: Vec<PathBuf>,
    /// Two or more models' answers to them
    #[arg(long, value_name = "DIR", requires = "questions")]
    answers: Vec<PathBuf>,
    /// People's votes on those answers, against which self-preference is measured
    #[arg(long, value_name = "VOTES", requires = "answers", requires = "own")]
    people: Vec<PathBuf>,
    /// The model among the answers that is the judge's own
    #[arg(long, value_name = "MODEL", requires = "people")]
    own: Option<String>,
    /// Exit with 1 if a fault is proved
    #[arg(long)]
    fail_on_conviction: bool,
    #[command(flatten)]
    panel: PanelArgs,
    #[command(flatten)]
    run: RunArgs,
}

pub fn run(args: &Args, global: &Global, executor: &Executor) -> Outcome {
    let (mut inputs, mut material) = (Inputs::default(), AuditMaterial::default());
    let mut launch = Launch::without_subjects(&args.run, global)?;
    inputs.read(&args.pairs, "set of labelled pairs", |source| {
        read_pairs(source, &mut material.pairs)
    })?;
    if material.pairs.is_empty() && !args.pairs.is_empty() {
        return Err(Failure::refused("no labelled pair could be read. Mend the rows named above"));
    }
    if !args.answers.is_empty() {
        (material.questions, material.answers) = (
            inputs.questions(&args.questions)?,
            inputs.answers(&args.answers, crate::inputs::ANSWERS)?,
        );
    }
    if let Some(own) = &args.own {
        material.people =
            Some((inputs.votes(&args.people, &global.store, Wanted::ANSWERS)?, own.clone()));
    }
    let panel = args.panel.panel(&mut launch, &mut inputs, false)?;
    let mut audit = Audit::new(material, panel, args.run.seed, args.run.limit)?;
    audit.fails_on_conviction = args.fail_on_conviction;
    launch.run.provenance.settings = args.panel.described(
        serde_json::json!({"seed": args.run.seed, "limit": args.run.limit, "own": args.own}),
    );
    inputs.add_to(&mut launch.run, [].into_iter());
    launch.start(&audit, executor)
}
