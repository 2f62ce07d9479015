//! Refuses a gate that could not do its job, before any model is asked.

use std::collections::BTreeSet;

use viva_files::{InvalidInput, invalid};
use viva_launch::nearest;
use viva_report::{CARD_METRICS, Gate, QUALITY};
use viva_run::{Better, Measure};

use crate::entry::Planned;

impl Planned<'_> {
    fn measure(&self, name: &str) -> Option<&Measure> {
        self.measures.iter().find(|measure| measure.name == name)
    }

    /// What guessing gives its headline, from the worst, 0, to the best, 1.
    fn scaled_chance(&self) -> Option<f64> {
        let Measure { min, max, better, .. } = self.measure(&self.headline)?;
        let share = (self.plan.chance(&self.headline, None)? - min) / (max - min);
        Some(if *better == Better::Higher { share } else { 1.0 - share })
    }

    fn has_model(&self, name: &str) -> bool {
        let asked = self.launch.choices.iter().map(|choice| &*choice.config.name);
        let mut all = asked.chain(self.launch.run.provenance.model_names());
        all.any(|model| {
            name.strip_prefix(model).is_some_and(|rest| rest.is_empty() || rest.starts_with(", "))
        })
    }
}

pub(crate) fn check(
    gate: &Gate,
    all: &[Planned<'_>],
    wants_no_baseline: bool,
) -> Result<(), InvalidInput> {
    let covered =
        Vec::from_iter(all.iter().filter(|planned| gate.covers(&planned.entry.table.name)));
    let names = |list: &[&Planned<'_>]| {
        Vec::from_iter(list.iter().map(|planned| &*planned.entry.table.name)).join(", ")
    };
    if covered.is_empty() {
        return Err(invalid!(
            "there is no such evaluation. Name one of {}",
            names(&Vec::from_iter(all))
        ));
    }
    if let Some(model) =
        gate.model.as_ref().filter(|model| !covered.iter().any(|planned| planned.has_model(model)))
    {
        return Err(invalid!(
            "the model {model} takes no part in {}. Spell it as in `models`",
            names(&covered)
        ));
    }
    check_metric(gate, &covered)?;
    if !gate.no_regression {
        return check_against_chance(gate, &covered).and(check_against_scale(gate, &covered));
    }
    let has_rival =
        |planned: &Planned<'_>| gate.against.as_ref().is_some_and(|rival| planned.has_model(rival));
    let lacking = Vec::from_iter(
        covered.iter().copied().filter(|planned| planned.baseline.is_none() && !has_rival(planned)),
    );
    if wants_no_baseline || lacking.is_empty() {
        return Ok(());
    }
    Err(invalid!(
        "there is no baseline for {}. Give the suite a `baseline` that has such a run, give the gate \
         another `evaluation`, or `against` with one of the suite's models, or skip it with --no-baseline",
        names(&lacking)
    ))
}

fn check_metric(gate: &Gate, covered: &[&Planned<'_>]) -> Result<(), InvalidInput> {
    let measures = covered.iter().flat_map(|planned| &planned.measures);
    let mut known = BTreeSet::from_iter(measures.map(|measure| &*measure.name));
    // A regression is tested on items' scores; a bound can be set on any figure.
    if !gate.no_regression {
        known.extend(
            covered.iter().flat_map(|planned| planned.plan.other_metrics()).chain(CARD_METRICS),
        );
    }
    let Some(metric) = gate.metric.as_deref().filter(|metric| !known.contains(metric)) else {
        return Ok(());
    };
    let cause = if gate.no_regression {
        "items have no such score".to_owned()
    } else {
        format!("there is no metric `{metric}`")
    };
    Err(match nearest(metric, known.iter().copied()) {
        Some(meant) => invalid!("{cause}. Did you mean `{meant}`?"),
        None => invalid!("{cause}. Name one of {}", Vec::from_iter(known).join(", ")),
    })
}

/// Where chance is not known, it is at least the lowest score.
fn check_against_scale(gate: &Gate, covered: &[&Planned<'_>]) -> Result<(), InvalidInput> {
    let metric = gate.metric.as_deref().unwrap_or_default();
    let mut measures = covered.iter().filter_map(|planned| planned.measure(metric));
    let is_reached = |measure: &&Measure| {
        measure.better == Better::Higher && gate.min.is_some_and(|min| min <= measure.min)
    };
    match measures.find(is_reached).filter(|_| gate.max.is_none() && gate.group.is_none()) {
        Some(Measure { min, max, .. }) => Err(invalid!(
            "{metric} runs from {min} to {max}, so this gate cannot fail. Set `min` between them"
        )),
        None => Ok(()),
    }
}

fn check_against_chance(gate: &Gate, covered: &[&Planned<'_>]) -> Result<(), InvalidInput> {
    let metric = gate.metric.as_deref().unwrap_or_default();
    let of_evaluation = |planned: &&Planned<'_>| {
        let chance = planned.plan.chance(metric, gate.group.as_deref())?;
        Some((planned.entry.table.name.clone(), chance, planned.measure(metric)?.better))
    };
    let of_quality = || {
        let scaled = Vec::from_iter(covered.iter().filter_map(|planned| planned.scaled_chance()));
        let chance = scaled.iter().sum::<f64>() / covered.len() as f64;
        (metric == QUALITY && !scaled.is_empty())
            .then(|| ("the suite".to_owned(), chance, Better::Higher))
    };
    for (place, chance, better) in covered.iter().filter_map(of_evaluation).chain(of_quality()) {
        let (bound, is_reached, side) = match better {
            Better::Higher => ("min", gate.min.is_some_and(|min| min <= chance + 1e-9), "above"),
            Better::Lower => ("max", gate.max.is_some_and(|max| max >= chance - 1e-9), "below"),
        };
        if is_reached {
            return Err(invalid!(
                "guessing would pass this gate: chance gives {metric} {chance:.3} in {place}. Set `{bound}` well {side} that"
            ));
        }
    }
    Ok(())
}
