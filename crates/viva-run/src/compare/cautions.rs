//! What besides the models differs between two runs, and so could explain a difference.

use std::collections::BTreeSet;

use super::{LeftOut, Side};
use crate::report::Status;

/// How a model was asked, as its run describes it.
const ASKING: [(&str, &str); 5] = [
    ("/preset/system", "system prompt"),
    ("/preset/temperature", "temperature"),
    ("/preset/top_p", "top_p"),
    ("/preset/max_tokens", "limit on tokens"),
    ("/preset/reasoning_effort", "reasoning effort"),
];

pub(super) fn of(baseline: &Side, candidate: &Side, left_out: &LeftOut) -> Vec<String> {
    let (sides, label) = ([baseline, candidate], candidate.named().label);
    let mut cautions = Vec::new();
    let parts = left_out.parts().into_iter().filter(|&(count, _)| count > 0);
    let parts = Vec::from_iter(parts.map(|(count, why)| format!("{count} {why}")));
    if !parts.is_empty() {
        cautions.push(format!("{label}: items left out: {}", parts.join(", ")));
    }
    for side in
        sides.into_iter().filter(|side| side.digest.details.report.status != Status::Complete)
    {
        let report = &side.digest.details.report;
        cautions.push(format!(
            "run {} is {}, so not all its items are compared",
            report.run, report.status
        ));
    }
    let mut differs = |what: &str, [before, after]: [String; 2]| {
        cautions.push(format!(
            "{label}: the {what} differs from the baseline's ({after}, against {before})"
        ));
    };
    let listed = |names: BTreeSet<&str>| match names.len() {
        0 => "none".to_owned(),
        1..=3 => Vec::from_iter(names).join(", "),
        count => format!("{count} files"),
    };

    let methods = sides.map(|side| side.digest.method(side.subject).to_owned());
    if methods[0] != methods[1] {
        differs("method", methods);
    }
    let inputs = || sides.into_iter().flat_map(|side| &side.run.provenance.inputs);
    for role in BTreeSet::from_iter(inputs().map(|input| &input.role)) {
        let of_role = sides.map(|side| {
            Vec::from_iter(side.run.provenance.inputs.iter().filter(|input| input.role == *role))
        });
        let [before, after] = of_role
            .each_ref()
            .map(|inputs| BTreeSet::from_iter(inputs.iter().map(|input| &input.sha256)));
        // A run has the prompts of every method that it uses.
        let is_same = before == after
            || (role == "prompt" && (before.is_subset(&after) || after.is_subset(&before)));
        if !is_same {
            let [before, after] =
                of_role.map(|inputs| listed(inputs.iter().map(|input| &*input.name).collect()));
            let before = if before == after { "another version of it".to_owned() } else { before };
            differs(role, [before, after]);
        }
    }
    let usages = || sides.into_iter().flat_map(|side| &side.digest.details.report.usage);
    let is_helper = |role: &&String| {
        !usages().any(|usage| {
            usage.role == **role && sides.iter().any(|side| side.model() == usage.model)
        })
    };
    for role in BTreeSet::from_iter(usages().map(|usage| &usage.role).filter(is_helper)) {
        let models = sides.map(|side| {
            let usage = side.digest.details.report.usage.iter();
            listed(usage.filter(|usage| usage.role == *role).map(|usage| &*usage.model).collect())
        });
        if models[0] != models[1] {
            differs(role, models);
        }
    }
    let pins = sides.map(|side| side.run.provenance.pin(side.model()));
    for (path, what) in ASKING {
        let values = pins.map(|pin| pin.and_then(|pin| pin.pointer(path)));
        if values[0] != values[1] {
            differs(
                what,
                values
                    .map(|value| value.map_or_else(|| "the usual".to_owned(), ToString::to_string)),
            );
        }
    }
    let settings = sides.map(|side| &side.run.provenance.settings);
    // Another limit or number of repeats changes which items there are, and not what they measure.
    for (name, before) in settings[0]
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(name, _)| !["limit", "repeats"].contains(&name.as_str()))
    {
        if let Some(after) = settings[1].get(name).filter(|&after| after != before) {
            differs(
                &format!("setting `{name}`"),
                [before, after].map(|value| value.to_string().replace('"', "")),
            );
        }
    }
    cautions
}
