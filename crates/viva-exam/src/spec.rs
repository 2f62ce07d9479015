//! What a user can say of an exam, and its plan.

use std::path::PathBuf;

use viva_bank::files::ReadingArgs;
use viva_bank::{Bank, LANGUAGES, Language, files};
use viva_files::InvalidInput;
use viva_launch::{
    Choice, Choices, Failure, Global, Launch, MODEL_HELP, Outcome, RunArgs, Spec, choice, count,
    data_sets, log,
};
use viva_run::Template;
use viva_store::{Input, NewRun};

use crate::{Exam, Layout, Material, Method, Options, Scoring, Settings, Subject};

const LAYOUTS: Choices<Layout> = &[("listed", Layout::Listed), ("cloze", Layout::Cloze)];
const SCORINGS: Choices<Scoring> = &[("sum", Scoring::Sum), ("mean", Scoring::Mean)];

/// As in the Xiezhi paper.
const XIEZHI_OPTIONS: Options = Options::Widened(50);

#[derive(clap::Args)]
pub struct ExamSpec {
    /// Files, folders or known data sets
    #[arg(value_name = "BANK", default_value = data_sets::STARTER)]
    banks: Vec<PathBuf>,
    #[arg(long = "model", short, required = true, value_name = "MODEL", help = format!("{MODEL_HELP}; repeat it to examine several"))]
    models: Vec<String>,
    /// `own` asks each question as written; N adds options drawn from the bank, and shuffles them
    /// [default: own; 50 for the starter and Xiezhi's sets]
    #[arg(long, value_name = "own|N", value_parser = options)]
    options: Option<Options>,
    /// Whether the prompt lists the options; small models do better with cloze
    #[arg(long, default_value = "listed", value_parser = choice(LAYOUTS))]
    layout: Layout,
    /// An option's score: the sum of its tokens' log-probabilities, or their mean
    #[arg(long, default_value = "sum", value_parser = choice(SCORINGS))]
    score: Scoring,
    /// How options are ranked; auto is by probability wherever a model gives that
    #[arg(long, default_value = "auto", value_parser = choice(METHODS))]
    method: std::option::Option<Method>,
    /// Demonstrations before each question
    #[arg(long, default_value = "0", value_name = "N", value_parser = count(0..=100))]
    shots: usize,
    /// The bank that demonstrations come from [default: the exam's dev files, or else its questions]
    #[arg(long, value_name = "BANK")]
    train: Vec<PathBuf>,
    /// A tree of labels, for figures at each of its levels
    #[arg(long, value_name = "FILE")]
    taxonomy: Option<PathBuf>,
    /// The language of the prompt; auto follows each question
    #[arg(long, default_value = "auto", value_parser = choice(LANGUAGES))]
    // Spelled in full, so that clap takes `None` as a value and not as a missing flag.
    language: std::option::Option<Language>,
    /// A Jinja template to use in place of the built-in prompts
    #[arg(long, value_name = "FILE")]
    template: Option<PathBuf>,
    #[command(flatten)]
    run: RunArgs,
    #[command(flatten)]
    reading: ReadingArgs,
}

fn options(text: &str) -> Result<Options, InvalidInput> {
    match text.parse() {
        Ok(count @ 2..=10_000) => Ok(Options::Widened(count)),
        _ if text.eq_ignore_ascii_case("own") => Ok(Options::Own),
        _ => Err("give `own`, or a whole number from 2 to 10000".into()),
    }
}

impl Spec for ExamSpec {
    type Evaluation = Exam;

    fn plan<'a>(&'a self, global: &'a Global) -> Outcome<(Launch<'a>, Exam)> {
        let mut launch = Launch::new(&self.models, &self.run, global)?;
        let subjects =
            launch.choices.iter().map(|choice| subject(choice, self)).collect::<Outcome<_>>()?;
        let exam = exam(self, subjects, &mut launch.run)?;
        Ok((launch, exam))
    }
}

fn subject(choice: &Choice, args: &ExamSpec) -> Outcome<Subject> {
    let name = choice.config.name.clone();
    let method = match args.method {
        Some(Method::Probability) if !choice.can_score() => {
            return Err(Failure::refused(format!(
                "{name} gives no probabilities for a given text. Use --method instruction, or if \
                 its server is vLLM, SGLang or llama.cpp, name it with vllm:, sglang: or llamacpp:"
            )));
        }
        Some(method) => method,
        None if choice.can_score() => Method::Probability,
        None => Method::Instruction,
    };
    // When the money runs out, local models too must have had the same questions.
    let shares_stage = choice.config.is_remote || args.run.execution.max_cost.is_some();
    Ok(Subject { name, method, shares_stage })
}

fn exam(args: &ExamSpec, subjects: Vec<Subject>, run: &mut NewRun) -> Outcome<Exam> {
    if !args.train.is_empty() && args.shots == 0 {
        log::warning("--train has no effect without --shots");
    }
    let mut read_bank = |arguments: &[PathBuf], role: &str, left_out: &[PathBuf]| -> Outcome<_> {
        let (bank, inputs) = files::read_some_without(arguments, left_out, &args.reading, role)?;
        run.provenance.inputs.extend(inputs);
        run.rejected += bank.rejected();
        run.warnings.extend(bank.notes.iter().cloned().chain(flaws(&bank, role)));
        Ok(bank.questions)
    };
    let examples = files::demonstration_files(&args.banks)?;
    if !examples.is_empty() && args.shots == 0 {
        log::note(format!(
            "files of demonstrations, which are not asked: {}, such as {}. --shots shows them to the model",
            examples.len(),
            examples[0].display()
        ));
    }
    let questions = read_bank(&args.banks, "bank", &examples)?;
    let train = if args.train.is_empty() { &examples } else { &args.train };
    let training = (args.shots > 0 && !train.is_empty())
        .then(|| read_bank(train, "training bank", &[]))
        .transpose()?;
    let mut files = run.provenance.inputs.iter().filter(|input| input.role == "bank");
    let is_xiezhi = files.clone().all(data_sets::is_xiezhi);
    let is_made_for_widening =
        is_xiezhi || files.all(|file| files::is_starter(file) || data_sets::is_xiezhi(file));
    let taxonomy = files::read_taxonomy(args.taxonomy.as_deref(), &mut run.provenance.inputs)?;
    let template = |source: viva_files::Source| -> Outcome<_> {
        Ok(Template { name: source.name().to_owned(), source: source.into_text()? })
    };
    let material = Material {
        is_xiezhi,
        questions,
        training,
        taxonomy,
        template: args
            .template
            .as_deref()
            .map(|path| template(viva_files::Source::open(path)?))
            .transpose()?,
    };
    let settings = Settings {
        options: args.options.unwrap_or(if is_made_for_widening {
            XIEZHI_OPTIONS
        } else {
            Options::Own
        }),
        shots: args.shots,
        layout: args.layout,
        score: args.score,
        language: args.language,
        seed: args.run.seed,
        limit: args.run.limit,
        repeats: args.run.repeats,
    };
    run.provenance.settings = serde_json::to_value(&settings)?;

    let (exam, warnings) = Exam::new(material, settings, subjects)?;
    warnings.iter().for_each(log::warning);
    run.warnings.extend(warnings);
    run.provenance.inputs.extend(exam.templates().into_iter().map(|template| Input {
        role: "prompt".to_owned(),
        name: template.name.clone(),
        sha256: viva_files::sha256(template.source.as_bytes()),
    }));
    Ok(exam)
}

/// Each row has been named already; the report keeps their number.
fn flaws(bank: &Bank, role: &str) -> Option<String> {
    let kept = bank.problems.len() as u64 - bank.rejected();
    (kept > 0).then(|| {
        format!(
            "rows of the {role} that have a flaw and were kept: {kept}. `viva bank check` \
         lists them"
        )
    })
}

const METHODS: Choices<Option<Method>> = &[
    ("auto", None),
    ("probability", Some(Method::Probability)),
    ("instruction", Some(Method::Instruction)),
];
