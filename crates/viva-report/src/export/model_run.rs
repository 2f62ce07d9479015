//! One model's part of a run, which is what other tools' formats hold.

use std::collections::HashMap;

use serde_json::Value;
use viva_run::{Evaluation, Measure, Metric, Shown};
use viva_store::{Record, Run, Store, StoreError};

use crate::report::Report;

pub struct ModelRun<'a, E> {
    pub store: &'a Store,
    pub run: &'a Run,
    pub evaluation: &'a E,
    pub report: &'a Report,
    pub model: &'a str,
}

impl<E: Evaluation> ModelRun<'_, E> {
    pub(super) fn metrics(&self) -> impl Iterator<Item = &Metric> {
        self.report
            .metrics
            .iter()
            .filter(|metric| metric.subject == self.model && metric.value.is_some())
    }

    /// Each with the number, from 1, of its occurrence under its id.
    pub(super) fn items(&self) -> impl Iterator<Item = Result<(Shown, u32), StoreError>> {
        let mut seen = HashMap::new();
        let records = self.store.records::<E::Outcome>(&self.run.id);
        let as_own = |record: Record<E::Outcome>| {
            let rival =
                E::item_scores(&record.outcome).rival.filter(|rival| rival.subject == self.model);
            let values = rival.map(|rival| rival.values);
            let is_own =
                record.is_measurement && (record.subject == self.model || values.is_some());
            let mut item = is_own.then(|| Shown::of::<E>(record))?;
            item.values = values.unwrap_or(item.values);
            Some(item)
        };
        records.filter_map(move |record| record.map(as_own).transpose()).map(move |item| {
            let item = item?;
            let number = *seen.entry(item.id.clone()).and_modify(|count| *count += 1).or_insert(1);
            Ok((item, number))
        })
    }

    pub(super) fn pin(&self) -> &Value {
        self.run.provenance.pin(self.model).unwrap_or(&Value::Null)
    }

    /// The name of the run's first input, without its folder.
    pub(super) fn data_set(&self) -> &str {
        let first = self.run.provenance.inputs.first().map_or(E::KIND, |input| &input.name);
        first.rsplit(['/', '\\']).next().unwrap_or(first)
    }
}

pub(super) fn named_values<'a>(
    measures: &'a [Measure],
    item: &'a Shown,
) -> impl Iterator<Item = (&'a str, f64)> {
    let values = measures.iter().zip(&item.values).map(|(measure, &value)| (&*measure.name, value));
    values.filter(|(_, value)| item.unscored.is_none() && !value.is_nan())
}

/// A name that is safe as part of a path.
pub fn slug(name: &str) -> String {
    let words = name
        .split(|c: char| !c.is_ascii_alphanumeric() && c != '.' && c != '_')
        .filter(|word| !word.is_empty());
    let slug = Vec::from_iter(words).join("-");
    let slug = slug[slug.len().saturating_sub(80)..].trim_matches(['.', '-']);
    if slug.is_empty() { "unnamed" } else { slug }.to_owned()
}
