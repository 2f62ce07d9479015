use std::path::PathBuf;

use viva_arena::Answers;
use viva_judge::{Import, ImportSettings};
use viva_launch::{DetailArgs, Executor, Global, Inputs, NamingArgs, Outcome};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
    viva judge import model_judgment/gpt-4_single.jsonl\n  \
    viva judge import gpt-4_pair.jsonl --questions mt-bench --answers model_answer/")]
pub struct Args {
    /// FastChat's files of single or pairwise judgments, or their folder
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Count every repeated row, as FastChat does [default: the last stands]
    #[arg(long)]
    average_repeats: bool,
    /// Read each verdict from its judgment's text, and not as it is stored
    #[arg(long)]
    reread: bool,
    /// Keep only the pairs with this model, and give the others' figures against it
    #[arg(long, value_name = "MODEL")]
    baseline: Option<String>,
    /// The questions, for their text and categories
    #[arg(long, value_name = "FILE")]
    questions: Vec<PathBuf>,
    /// FastChat's model_answer folder, for the viewer and for control of length
    #[arg(long, value_name = "DIR")]
    answers: Vec<PathBuf>,
    #[command(flatten)]
    naming: NamingArgs,
    #[command(flatten)]
    detail: DetailArgs,
}

pub fn run(args: &Args, global: &Global, executor: &Executor) -> Outcome {
    let settings = ImportSettings {
        averages_repeats: args.average_repeats,
        rereads: args.reread,
        baseline: args.baseline.clone(),
    };
    let (mut inputs, mut import) = (Inputs::default(), Import::new(settings));
    inputs.read(&args.files, "file of judgments", |source| import.read(source))?;
    let questions = if args.questions.is_empty() {
        Vec::new()
    } else {
        viva_judge::read_questions(&mut inputs, &args.questions)?
    };
    let answers = if args.answers.is_empty() {
        Answers::default()
    } else {
        viva_judge::read_answers(&mut inputs, &args.answers, viva_judge::ANSWERS)?
    };
    let (judging, warnings) = import.finish(&questions, &answers)?;
    warnings.into_iter().for_each(|warning| inputs.warn(warning));
    let mut run = args.naming.new_run();
    let settings = judging.settings();
    run.provenance.settings = serde_json::json!({"mode": settings.mode, "baseline": settings.baseline, "average_repeats": args.average_repeats, "reread": args.reread});
    inputs.add_to(&mut run, judging.recorded());
    crate::start::start_without_models(&run, &judging, args.detail, global, executor).map(drop)
}
