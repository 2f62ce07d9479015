//! Figures that have findings, beside published ones.

use serde_json::{Value, json};
use viva_run::{Metric, Reference};

use crate::charts::Axis;

/// `None` unless some figure has a finding.
pub(super) fn probes(overall: &[Metric], references: &[Reference]) -> Option<Value> {
    overall.iter().find(|metric| metric.finding.is_some())?;
    let shown = Vec::from_iter(
        references
            .iter()
            .filter(|reference| overall.iter().any(|metric| reference.is_beside(metric))),
    );
    let (mut others, mut notes) = (Vec::new(), Vec::new());
    for Reference { name, note, .. } in &shown {
        others.extend((!others.contains(&name)).then_some(name));
        notes.extend((!notes.contains(&note)).then_some(note));
    }
    let axis = Axis::covering([0.0, 1.0].into_iter());
    let row = |metric: &Metric| {
        let of = |name: &&String| {
            shown
                .iter()
                .find(|reference| reference.name == **name && reference.is_beside(metric))
                .map(|reference| reference.value)
        };
        let span = metric.value.map(|value| {
            axis.span(
                value.max(0.0),
                metric.low.map(|low| low.max(0.0)),
                metric.high.map(|high| high.max(0.0)),
            )
        });
        json!({"metric": metric, "span": span, "others": Vec::from_iter(others.iter().map(of))})
    };
    let is_several = overall.iter().any(|metric| metric.subject != overall[0].subject);
    Some(
        json!({"rows": Value::from_iter(overall.iter().map(row)), "others": others, "notes": notes, "is_several": is_several}),
    )
}
