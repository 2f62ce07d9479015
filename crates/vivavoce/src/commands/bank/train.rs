//! Learns a labeller, and prints how well it does.

use std::path::PathBuf;

use viva_bank::files::BankArgs;
use viva_bank::{Labeller, Taxonomy, files};
use viva_files::Source;
use viva_launch::{Failure, Global, Outcome, provenance};
use viva_report::{Findings, TextTable};
use viva_store::{Counts, Provenance};

use crate::output::write_output;
use crate::terminal;

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  viva bank train xiezhi-specialty-zh corrections.jsonl --taxonomy xiezhi-taxonomy-zh --out zh.labeller"
)]
pub struct Args {
    #[command(flatten)]
    banks: BankArgs,
    /// The tree of labels [default: the banks' labels, side by side]
    #[arg(long, value_name = "FILE")]
    taxonomy: Option<PathBuf>,
    /// Where the labeller goes
    #[arg(long, short, value_name = "FILE")]
    out: PathBuf,
}

pub fn run(args: &Args, global: &Global) -> Outcome {
    let (bank, mut inputs) = args.banks.read()?;
    let taxonomy = files::read_taxonomy(args.taxonomy.as_deref(), &mut inputs)?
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
    write_output(Some(&args.out), |out| Ok(labeller.write(out)?))?;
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
    terminal::print_tables(&[TextTable {
        title: format!("{name} has learnt from {taken} questions"),
        header: ["labels", "F1", "precision", "recall"].map(str::to_owned).into(),
        name_columns: 1,
        rows: findings.metrics.chunks(3).map(row).collect(),
        notes: vec![
            "With 95% intervals, on a fifth of them that a first fit had not seen.".to_owned(),
        ],
    }])
}
