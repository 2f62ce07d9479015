//! The list of runs, and for a tag the trend of a metric over them.

use serde_json::{Value, json};
use viva_report::{RunOverview, Suite};
use viva_run::Metric;
use viva_store::Run;

use super::{Page, PageRequest, Problem, drawn, heading};
use crate::charts::Axis;
use crate::templates::link;

const TREND_RUNS: usize = 60;
/// Beyond so many models, colours no longer tell lines apart.
const TREND_LINES: usize = 8;

pub(crate) fn runs(request: &PageRequest<'_>) -> Page {
    let (mut runs, tag) = (request.store.runs()?, request.get("tag"));
    let tags = std::collections::BTreeSet::from_iter(runs.iter().flat_map(|run| run.tags.clone()));
    let tags = tags.iter().map(|name| json!({"name": name, "link": link("/", &[("tag", name)]), "is_current": name == tag}));
    let has_any = !runs.is_empty();
    runs.retain(|run| tag.is_empty() || run.tags.iter().any(|own| own == tag));
    let mut rows = Vec::new();
    for run in runs.iter().take(request.rows().end).skip(request.rows().start) {
        let unread = |problem: Problem| json!({"run": heading(run, 0, Default::default()), "problem": problem.to_string()});
        rows.push(row(request, run).unwrap_or_else(unread));
    }
    let with_overview = |run| Some((run, request.cache.overview(&request.store, run).ok()?));
    let tagged = runs.iter().take(if tag.is_empty() { 0 } else { TREND_RUNS }).rev();
    drawn(
        "runs",
        &json!({
            "section": "runs", "is_live": true, "rows": rows, "tag": tag, "tags": Value::from_iter(tags), "has_any": has_any,
            "store": request.store.folder().display().to_string(), "pager": request.pager("/", &["tag", "metric"], runs.len()),
            "trend": trend(&Vec::from_iter(tagged.filter_map(with_overview)), tag, request.get("metric")),
        }),
    )
}

fn row(request: &PageRequest<'_>, run: &Run) -> Result<Value, Problem> {
    if run.kind == Suite::KIND {
        return super::card::card_row(request, run);
    }
    let overview = request.cache.overview(&request.store, run)?;
    let headline = overview.overall.first().map(|metric| &metric.name);
    let figures = overview.overall.iter().filter(|metric| Some(&metric.name) == headline);
    Ok(json!({"run": request.heading(run, &overview)?, "figures": Vec::from_iter(figures)}))
}

/// `runs` are oldest first.
fn trend(runs: &[(&Run, RunOverview)], tag: &str, wanted: &str) -> Option<Value> {
    let all = || {
        runs.iter()
            .flat_map(|(_, overview)| &overview.overall)
            .filter(|metric| metric.value.is_some())
    };
    let distinct = |names: &mut dyn Iterator<Item = String>| {
        let mut seen = std::collections::HashSet::new();
        Vec::from_iter(names.filter(|name| seen.insert(name.clone())))
    };
    let names = distinct(&mut all().map(|metric| metric.name.clone()));
    let name = names.iter().find(|name| *name == wanted).or(names.first())?;
    let chosen = || all().filter(|metric| metric.name == *name);
    let axis = Axis::covering(
        chosen().flat_map(|metric| [metric.value, metric.low, metric.high]).flatten(),
    );
    // Runs of one model each are one line, whatever each checkpoint is called.
    let is_one_line = runs.iter().all(|(_, overview)| {
        overview.overall.iter().filter(|metric| metric.name == *name).count() <= 1
    });
    let line_of =
        |metric: &Metric| if is_one_line { String::new() } else { metric.subject.clone() };
    let lines = distinct(&mut chosen().map(line_of));
    let x = |index: usize| (1e4 * (index as f64 + 0.5) / runs.len() as f64).round() / 100.0;
    let series = lines.iter().take(TREND_LINES).map(|line| {
        let point = |(index, (run, overview)): (usize, &(&Run, RunOverview))| {
            let metric = overview
                .overall
                .iter()
                .find(|metric| metric.name == *name && line_of(metric) == *line)?;
            let y = axis.span(metric.value?, metric.low, metric.high);
            Some(json!({"x": x(index), "y": y, "metric": metric, "run": heading(run, 0, Default::default())}))
        };
        json!({"name": line, "points": Value::from_iter(runs.iter().enumerate().filter_map(point))})
    });
    let labels = runs.iter().enumerate().step_by(runs.len().div_ceil(5));
    let labels = labels.map(|(index, (run, _))| json!({"x": x(index), "text": viva_model::shortened(run.title(), 48 / runs.len().min(5))}));
    let choice = |other: &String| json!({"name": other, "link": link("/", &[("tag", tag), ("metric", other)]), "is_current": other == name});
    Some(json!({
        "name": name, "ticks": axis.ticks(), "series": Value::from_iter(series), "labels": Value::from_iter(labels),
        "choices": Value::from_iter(names.iter().map(choice)), "hidden": lines.len().saturating_sub(TREND_LINES),
    }))
}
