//! How many questions were kept, and why the rest were not.

use std::collections::BTreeMap;

use viva_run::{Better, Means, Measure, Slot, Summary};
use viva_store::Record;

use super::TaskOutcome;

pub(super) fn kept() -> Measure {
    Measure::share("kept", Better::Higher)
}

pub(super) fn summarise(records: impl Iterator<Item = Record<TaskOutcome>>) -> Summary {
    let (mut means, mut fates, mut reasons) =
        (Means::default(), Vec::new(), BTreeMap::<String, usize>::new());
    let (kept, dropped) = (kept(), Measure::share("dropped", Better::Lower));
    for Record { id, subject, outcome, unscored, .. } in records {
        let unit = means.unit(&id);
        let values = outcome
            .drafts
            .iter()
            .map(|draft| Some(f64::from(draft.flaw.is_none())))
            .chain(unscored.map(|_| None));
        for value in values {
            let slot = Slot::overall(&kept, &subject);
            let sources = outcome.labels.iter().map(|source| slot.within("label", source));
            [slot].into_iter().chain(sources).for_each(|slot| means.add(slot, unit, value));
        }
        for reason in outcome.drafts.iter().map(|draft| draft.flaw.map(|flaw| flaw.in_words())) {
            reason.iter().for_each(|reason| *reasons.entry(reason.clone()).or_default() += 1);
            fates.push((subject.clone(), unit, reason));
        }
    }
    for (subject, unit, own) in &fates {
        for reason in reasons.keys() {
            means.add(
                Slot::overall(&dropped, subject).within("reason", reason),
                *unit,
                Some(f64::from(own.as_ref() == Some(reason))),
            );
        }
    }
    let counts = Vec::from_iter(reasons.iter().map(|(reason, count)| format!("{reason}: {count}")))
        .join("; ");
    let lost: usize = reasons.values().sum();
    let warnings = Vec::from_iter(
        (lost > 0).then(|| format!("{lost} of {} questions fell short ({counts})", fates.len())),
    );
    Summary { metrics: means.metrics("checks"), warnings, ..Summary::default() }
}
