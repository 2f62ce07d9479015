//! `train` and `label`.

use std::path::{Path, PathBuf};

use viva_bank::{BankTask, Labeller, Taxonomy, files};
use viva_files::Source;
use viva_launch::{Executor, Failure, Global, MODEL_HELP, Outcome, count, data_sets, provenance};
use viva_report::{Findings, TextTable};
use viva_store::{Counts, Input, Provenance};

use super::Args;
use super::jobs::{WorkArgs, harvest_to};
use crate::output::deliver;
use crate::terminal;

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  viva bank train xiezhi-specialty-zh corrections.jsonl --taxonomy xiezhi-taxonomy-zh --out zh.labeller"
)]
pub struct TrainArgs {
    #[command(flatten)]
    banks: Args,
    /// The tree of labels [default: the banks' labels, side by side]
    #[arg(long, value_name = "FILE")]
    taxonomy: Option<PathBuf>,
    /// Where the labeller goes
    #[arg(long, short, value_name = "FILE")]
    out: PathBuf,
}

pub fn taxonomy(path: Option<&Path>, inputs: &mut Vec<Input>) -> Outcome<Option<Taxonomy>> {
    let source = path.map(data_sets::open).transpose()?;
    inputs.extend(source.iter().map(|source| viva_launch::input("taxonomy", source)));
    Ok(source.map(Taxonomy::read).transpose()?)
}

pub fn train(args: &TrainArgs, global: &Global) -> Outcome {
    let (bank, mut inputs) = files::read_some(&args.banks.banks, &args.banks.reading, "bank")?;
    let taxonomy = taxonomy(args.taxonomy.as_deref(), &mut inputs)?
        .unwrap_or_else(|| Taxonomy::flat(&bank.questions));
    files::refuse_to_replace(&args.out, &inputs)?;
    viva_launch::writable(&args.out)?;
    let name = args.out.display().to_string();
    if let Some(old) = Source::open(&args.out).ok().filter(|old| !old.bytes().is_empty()) {
        Labeller::read(&old).map_err(|_| {
            Failure::refused(format!(
                "{name} exists, and is no labeller that this Viva made. Name another with --out"
            ))
        })?;
    }
    let (labeller, summary, taken) =
        Labeller::train(&bank.questions, &taxonomy, &name).map_err(Failure::refused)?;
    deliver(Some(&args.out), |out| Ok(labeller.write(out)?))?;
    summary.warnings.iter().for_each(terminal::warning);
    let counts = Counts {
        items: taken as u64,
        scored: taken as u64,
        unscored: 0,
        rejected: bank.rejected(),
    };
    let findings =
        Findings::new("bank train", counts, summary, Provenance { inputs, ..provenance() });
    if global.json {
        return terminal::print_json(&findings);
    }
    let row = |metrics: &[viva_run::Metric]| {
        let cells = metrics.iter().map(|metric| match (metric.value, metric.low, metric.high) {
            (Some(value), Some(low), Some(high)) => format!("{value:.3} ({low:.3} to {high:.3})"),
            _ => "-".to_owned(),
        });
        Vec::from_iter([metrics[0].group.clone()].into_iter().chain(cells))
    };
    terminal::print_grids(&[TextTable {
        title: format!("{name} has learnt from {taken} questions"),
        header: ["labels", "F1", "precision", "recall"].map(str::to_owned).into(),
        name_columns: 1,
        rows: findings.metrics.chunks(3).map(row).collect(),
        notes: vec![
            "With 95% intervals, on a fifth of them that a first fit had not seen.".to_owned(),
        ],
    }])
}

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
    viva bank label questions.jsonl --labeller zh.labeller > labelled.jsonl\n  \
    viva bank label questions.jsonl --labeller zh.labeller --least-certain 50 --out doubtful.jsonl\n  \
    viva bank label questions.jsonl --model openai:gpt-4.1 --taxonomy wards.json")]
pub struct LabelArgs {
    #[command(flatten)]
    banks: Args,
    /// What `viva bank train` made
    #[arg(long, value_name = "FILE", required_unless_present = "model", conflicts_with_all = ["model", "taxonomy", "limit", "dry_run"])]
    labeller: Option<PathBuf>,
    #[arg(long, short, requires = "taxonomy", help = format!("A model that walks down the taxonomy instead: {MODEL_HELP}"))]
    model: Option<String>,
    /// The tree of labels, for a model
    #[arg(long, value_name = "FILE")]
    taxonomy: Option<PathBuf>,
    /// Give only so many, the least certain first
    #[arg(long, value_name = "N", value_parser = count(1..))]
    least_certain: Option<usize>,
    #[command(flatten)]
    work: WorkArgs,
}

pub fn label(args: &LabelArgs, global: &Global, executor: &Executor) -> Outcome {
    let (bank, mut inputs) = files::read_some(&args.banks.banks, &args.banks.reading, "bank")?;
    let mut labelled = match (&args.labeller, &args.model) {
        (Some(path), _) => {
            args.work.check_out(&inputs)?;
            let labeller = Labeller::read(&Source::open(path)?).map_err(Failure::refused)?;
            labeller.label(bank.questions, &path.file_name().unwrap_or_default().to_string_lossy())
        }
        (None, model) => {
            let (taxonomy, rejected) = (
                taxonomy(args.taxonomy.as_deref(), &mut inputs)?.unwrap_or_default(),
                bank.rejected(),
            );
            let bank_task = BankTask::Label { questions: bank.questions, taxonomy };
            let Some(labelled) = args.work.run(
                bank_task,
                model.as_deref().unwrap_or_default(),
                (inputs, rejected),
                global,
                executor,
            )?
            else {
                return Ok(());
            };
            labelled
        }
    };
    if let Some(most) = args.least_certain {
        labelled.sort_by(|left, right| left.certainty().total_cmp(&right.certainty()));
        labelled.truncate(most);
    }
    harvest_to(&labelled, args.work.out.as_deref(), global)
}
