use std::ops::RangeBounds;
use std::path::PathBuf;

use clap::builder::RangedU64ValueParser;
use serde_json::json;
use viva_engine::TemplateUse;
use viva_exam::{Bank, Exam, Language, Layout, Material, Scoring, Settings, Taxonomy, Template};
use viva_run::{Counts, Evaluation, Input, NewRun, Provenance, REPORT_VERSION, Store, forecast};

use super::{Choices, choice};
use crate::banks::{self, ReadingArgs};
use crate::execution::{ExecutionArgs, Executor, Job};
use crate::failure::{Failure, Outcome};
use crate::models::{EngineArgs, Models, Source};
use crate::{Global, data_sets, terminal};

const LAYOUTS: Choices<Layout> = &[("listed", Layout::Listed), ("cloze", Layout::Cloze)];
const SCORINGS: Choices<Scoring> = &[("sum", Scoring::Sum), ("mean", Scoring::Mean)];
const LANGUAGES: Choices<Option<Language>> =
    &[("auto", None), ("en", Some(Language::English)), ("zh", Some(Language::Chinese))];
const TEMPLATE_USES: Choices<TemplateUse> =
    &[("auto", TemplateUse::Auto), ("always", TemplateUse::Always), ("never", TemplateUse::Never)];

#[derive(clap::Subcommand)]
pub enum Command {
    /// Rank each question's options by probability, and report how high the right one stands
    #[command(after_help = "Examples:\n  \
        viva exam run --model hf:HuggingFaceTB/SmolLM2-135M-Instruct --layout cloze\n  \
        viva exam run xiezhi-specialty-en --taxonomy xiezhi-taxonomy-en --model ./base --model ./tuned")]
    Run(Box<Args>),
}

#[derive(clap::Args)]
pub struct Args {
    /// Files, folders or known data sets
    #[arg(value_name = "BANK", default_value = data_sets::STARTER)]
    banks: Vec<PathBuf>,
    /// hf:ORG/NAME[@REVISION] or a folder; repeat it to examine several
    #[arg(long = "model", short, required = true, value_name = "MODEL")]
    models: Vec<String>,
    /// Options for each question: its own, and others drawn from the bank
    #[arg(long, default_value = "50", value_name = "N", value_parser = count(2..=10_000))]
    options: usize,
    /// Whether the prompt lists the options; small models do better with cloze
    #[arg(long, default_value = "listed", value_parser = choice(LAYOUTS))]
    layout: Layout,
    /// An option's score: the sum of its tokens' log-probabilities, or their mean
    #[arg(long, default_value = "sum", value_parser = choice(SCORINGS))]
    score: Scoring,
    /// How options are ranked
    #[arg(long, default_value = "auto", value_parser = ["auto", "probability"])]
    method: String,
    /// Demonstrations before each question
    #[arg(long, default_value = "0", value_name = "N", value_parser = count(0..=100))]
    shots: usize,
    /// The bank that demonstrations come from [default: the exam's own]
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
    /// Whether a model that has a chat template is given it; auto spares Qwen's base models
    #[arg(long, value_name = "WHEN", default_value = "auto", value_parser = choice(TEMPLATE_USES))]
    chat_template: TemplateUse,
    #[command(flatten)]
    run: RunArgs,
    #[command(flatten)]
    engine: EngineArgs,
    #[command(flatten)]
    reading: ReadingArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "The run")]
struct RunArgs {
    /// Ask a seeded sample of N questions; a larger N contains the smaller
    #[arg(long, value_name = "N", value_parser = count(1..))]
    limit: Option<usize>,
    /// Decides the sample, the drawn options and their order
    #[arg(long, default_value = "0", value_name = "N")]
    seed: u64,
    /// A name by which to find the run
    #[arg(long, value_parser = run_name)]
    name: Option<String>,
    /// A tag for the run; can be repeated
    #[arg(long = "tag", value_name = "TAG")]
    tags: Vec<String>,
    /// Reuse no other run's replies (the embedded engine never does)
    #[arg(long)]
    no_cache: bool,
    /// Plan the run and show its size and first prompt; no model is loaded and nothing is stored
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    execution: ExecutionArgs,
}

fn count(range: impl RangeBounds<u64>) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(range)
}

fn run_name(name: &str) -> Result<String, &'static str> {
    match name {
        "" | "latest" => Err("a run could not be found by that name; choose another"),
        _ => Ok(name.to_owned()),
    }
}

pub fn run(args: &Args, global: &Global, executor: &Executor) -> Outcome {
    for (index, name) in args.models.iter().enumerate() {
        Source::of(name)?;
        if args.models[..index].contains(name) {
            return Err(Failure::refused(format!("{name} is named twice. Give each --model once")));
        }
    }
    let (exam, mut run) = plan(args)?;
    if args.run.dry_run {
        return describe(&exam, &run, global, executor);
    }
    // A store that cannot be used should be known before a long download.
    Store::open(&global.store)?;
    let models = Models::find(&args.models, args.engine.settings(args.chat_template))?;
    run.provenance.models = models.pins()?;
    let store = Store::create(&global.store)?;
    let claim = store.start(&run, &exam)?;
    let job =
        Job { store: &store, claim, evaluation: &exam, roster: &models, shown: &run.warnings };
    executor.finish(job, &args.run.execution, global.json)
}

fn plan(args: &Args) -> Outcome<(Exam, NewRun)> {
    if !args.train.is_empty() && args.shots == 0 {
        terminal::warning("--train has no effect without --shots");
    }
    let mut run = NewRun {
        name: args.run.name.clone(),
        tags: args.run.tags.clone(),
        provenance: Provenance {
            viva: env!("CARGO_PKG_VERSION").to_owned(),
            ..Provenance::default()
        },
        ..NewRun::default()
    };
    let mut read_bank = |arguments: &[PathBuf], role: &str| -> Outcome<_> {
        let (bank, inputs) = banks::read_some(arguments, &args.reading, role)?;
        run.provenance.inputs.extend(inputs);
        run.rejected += bank.rejected();
        run.warnings.extend(bank.notes.iter().cloned().chain(flaws(&bank, role)));
        Ok(bank.questions)
    };
    let questions = read_bank(&args.banks, "bank")?;
    let training = (args.shots > 0 && !args.train.is_empty())
        .then(|| read_bank(&args.train, "training bank"))
        .transpose()?;
    let taxonomy = args.taxonomy.as_deref().map(data_sets::open).transpose()?;
    run.provenance.inputs.extend(taxonomy.iter().map(|source| banks::input("taxonomy", source)));
    let template = |source: viva_files::Source| -> Outcome<_> {
        Ok(Template { name: source.name().to_owned(), source: source.into_text()? })
    };
    let material = Material {
        questions,
        training,
        taxonomy: taxonomy.map(Taxonomy::read).transpose()?,
        template: args
            .template
            .as_deref()
            .map(|path| template(viva_files::Source::open(path)?))
            .transpose()?,
    };
    let settings = Settings {
        options: args.options,
        shots: args.shots,
        layout: args.layout,
        score: args.score,
        language: args.language,
        seed: args.run.seed,
        limit: args.run.limit,
    };
    run.provenance.settings = serde_json::to_value(&settings)?;

    let (exam, warnings) = Exam::new(material, settings, args.models.clone())?;
    warnings.iter().for_each(terminal::warning);
    run.warnings.extend(warnings);
    run.provenance.inputs.extend(exam.templates().map(|template| Input {
        role: "prompt".to_owned(),
        name: template.name.clone(),
        sha256: viva_files::sha256(template.source.as_bytes()),
    }));
    Ok((exam, run))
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

fn describe(exam: &Exam, run: &NewRun, global: &Global, executor: &Executor) -> Outcome {
    let forecast = executor.block_on(forecast(exam))?;
    let counts = Counts { items: exam.measurements(), rejected: run.rejected, ..Counts::default() };
    if global.json {
        return terminal::print_json(&json!({
            "version": REPORT_VERSION, "run": null, "kind": Exam::KIND, "status": "complete", "dry_run": true, "counts": counts,
            "metrics": [], "usage": forecast.usage, "warnings": run.warnings, "first_prompt": forecast.first_prompt,
        }));
    }
    terminal::print(|out| {
        writeln!(out, "Dry run: {} items.", counts.items)?;
        for usage in &forecast.usage {
            writeln!(
                out,
                "  {}: {} calls, roughly {} tokens, on this machine",
                terminal::inert(&usage.model),
                usage.calls,
                usage.input_tokens
            )?;
        }
        writeln!(out, "\nThe first prompt, before any chat template:\n")?;
        forecast
            .first_prompt
            .unwrap_or_default()
            .lines()
            .try_for_each(|line| writeln!(out, "  {}", terminal::inert(line)))
    })
}
