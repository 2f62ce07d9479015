use std::path::PathBuf;

use viva_arena::Agreement;
use viva_judge::Wanted;
use viva_launch::{Failure, Global, Inputs, Outcome};
use viva_report::{Detail, Findings, TextTable, figure_grids};
use viva_run::Metric;
use viva_store::{Counts, Provenance};
use wildmatch::WildMatch;

use crate::terminal;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
    viva judge agree --people mt-bench-votes --verdicts mt-bench-gpt4-votes --exclude-voters 'author_*'\n  \
    viva judge agree --verdicts my-judged-run")]
pub struct Args {
    /// People's votes: files, folders, known data sets or arenas [default: all the store's arenas]
    #[arg(long, value_name = "VOTES", num_args = 1..)]
    people: Vec<PathBuf>,
    /// Judges' verdicts on the same battles: files of votes or judgments, or judged runs
    #[arg(long, value_name = "VOTES", num_args = 1..)]
    verdicts: Vec<PathBuf>,
    /// Leave out people whose names match this, with * and ?; can be repeated
    #[arg(long, value_name = "GLOB")]
    exclude_voters: Vec<String>,
}

pub fn run(args: &Args, global: &Global) -> Outcome {
    let mut inputs = Inputs::default();
    let mut people =
        viva_judge::read_votes(&mut inputs, &args.people, &global.store, Wanted::ANSWERS)?;
    for glob in &args.exclude_voters {
        let (pattern, before) = (WildMatch::new(glob), people.len());
        people.retain(|vote| !vote.voter.as_ref().is_some_and(|voter| pattern.matches(voter)));
        if people.len() == before {
            inputs.warn(format!("no voter's name matches {glob}"));
        }
    }
    let verdicts = match args.verdicts.is_empty() {
        true => Vec::new(),
        false => viva_judge::read_votes(
            &mut inputs,
            &args.verdicts,
            &global.store,
            Wanted { judges: true, ..Wanted::ANSWERS },
        )?,
    };
    let Agreement { counts, mut summary, win_rates } = Agreement::of(&people, &verdicts);
    summary.warnings.iter().for_each(terminal::warning);
    if summary.metrics.is_empty() {
        return Err(Failure::refused(
            "no two votes are on the same question, turn, pair of models and answers. Check that ids and names agree",
        ));
    }
    if global.json {
        summary.warnings.splice(..0, inputs.warnings);
        summary.metrics.extend(win_rates);
        let settings = serde_json::json!({"exclude_voters": args.exclude_voters});
        let provenance = Provenance { settings, inputs: inputs.list, ..viva_launch::provenance() };
        return terminal::print_json(&Findings::new(
            "agree",
            Counts { rejected: inputs.rejected, ..counts },
            summary,
            provenance,
        ));
    }
    let (mut grids, _) = figure_grids(&summary.metrics, &[], Detail::Full);
    // The figure without ties is the one that the paper is known for.
    let decisive = Vec::from_iter(
        summary.metrics.into_iter().filter(|metric| metric.name == "agreement_no_ties"),
    );
    grids.extend(figure_grids(&decisive, &[], Detail::Full).0.into_iter().skip(1));
    grids.iter_mut().for_each(|grid| {
        grid.header
            .iter_mut()
            .filter(|name| *name == "model")
            .for_each(|name| "voter".clone_into(name))
    });
    grids
        .extend(win_rates.chunk_by(|left, right| left.condition == right.condition).map(corrected));
    terminal::print_grids(&grids)
}

/// One judge's, three for each model.
fn corrected(metrics: &[Metric]) -> TextTable {
    let cell = |metric: &Metric| {
        let [value, low, high] =
            [metric.value, metric.low, metric.high].map(Option::unwrap_or_default);
        format!("{value:.3} ({low:.3} to {high:.3})")
    };
    let row = |[corrected, people, judge]: &[Metric; 3]| {
        vec![
            corrected.subject.clone(),
            cell(corrected),
            cell(people),
            people.n.to_string(),
            cell(judge),
            judge.n.to_string(),
        ]
    };
    TextTable {
        title: format!(
            "Win rates, with ties as half, corrected with {}",
            metrics[0].condition.as_deref().unwrap_or_default()
        ),
        header: ["model", "corrected", "people alone", "n", "the judge alone", "n"]
            .map(str::to_owned)
            .into(),
        name_columns: 1,
        rows: metrics.as_chunks().0.iter().map(row).collect(),
        notes: vec![
            "Each rival counts as often as in the judged battles, however often people saw it."
                .to_owned(),
        ],
    }
}
