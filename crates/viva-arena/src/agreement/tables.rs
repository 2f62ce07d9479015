//! Agreement as tables of text.

use viva_report::{Detail, TextTable, figure_tables};
use viva_run::{Metric, Summary};

pub fn agreement_tables(summary: Summary, win_rates: &[Metric]) -> Vec<TextTable> {
    let (mut tables, _) = figure_tables(&summary.metrics, &[], Detail::Full);
    // The figure without ties is the one that the paper is known for.
    let decisive = Vec::from_iter(
        summary.metrics.into_iter().filter(|metric| metric.name == "agreement_no_ties"),
    );
    tables.extend(figure_tables(&decisive, &[], Detail::Full).0.into_iter().skip(1));
    tables.iter_mut().for_each(|table| {
        table
            .header
            .iter_mut()
            .filter(|name| *name == "model")
            .for_each(|name| "voter".clone_into(name))
    });
    tables
        .extend(win_rates.chunk_by(|left, right| left.condition == right.condition).map(corrected));
    tables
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
