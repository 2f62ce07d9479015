//! Which models a user's words mean.

use std::sync::Arc;

use viva_store::{Run, Store, StoreError};

use super::{CompareError, Named};
use crate::index::RunIndex;

/// One model of one run.
#[derive(Clone)]
pub struct Side {
    pub run: Arc<Run>,
    pub index: Arc<RunIndex>,
    pub subject: usize,
}

impl Side {
    pub fn model(&self) -> &str {
        &self.index.details.subjects[self.subject]
    }

    pub(super) fn named(&self) -> Named {
        let (run, model) = (self.run.id.clone(), self.model().to_owned());
        Named { label: format!("{model} in {}", self.run.title()), run, model }
    }

    fn is(&self, other: &Self) -> bool {
        self.run.id == other.run.id && self.subject == other.subject
    }
}

/// A run, and perhaps one of its models.
pub struct Reference {
    pub run: Run,
    model: Option<String>,
}

impl Reference {
    /// `RUN`, `RUN:MODEL`, or a model's name, which stands for the newest run that has it.
    pub fn find(store: &Store, written: &str) -> Result<Self, StoreError> {
        let unknown = match store.find(written) {
            Err(error @ StoreError::NoSuchRun { .. }) => error,
            found => return Ok(Self { run: found?, model: None }),
        };
        let has_model = |run: &Run| run.provenance.model_names().any(|name| name == written);
        if let Some(run) = store.runs()?.into_iter().find(has_model) {
            return Ok(Self { run, model: Some(written.to_owned()) });
        }
        let split = |(colon, _)| {
            let run = store.find(&written[..colon]).ok()?;
            Some(Self { run, model: Some(written[colon + 1..].to_owned()) })
        };
        written.match_indices(':').find_map(split).ok_or(unknown)
    }

    /// The model that is named, by its whole name or a part that only it has; or else all.
    pub fn sides(self, index: Arc<RunIndex>) -> Result<Vec<Side>, CompareError> {
        let run = Arc::new(self.run);
        if index.details.measures.is_empty() {
            return Err(CompareError::Refused(format!(
                "run {} has no score for each item, so it cannot be paired. See its figures with `viva show`",
                run.id
            )));
        }
        let side = |(subject, _)| Side { run: run.clone(), index: index.clone(), subject };
        let all = Vec::from_iter(index.measured().map(side));
        let Some(model) = self.model else { return Ok(all) };
        let matching = |test: &dyn Fn(&str) -> bool| {
            Some(Vec::from_iter(all.iter().filter(|side| test(side.model())).cloned()))
                .filter(|found| found.len() == 1)
        };
        matching(&|name| name == model)
            .or_else(|| matching(&|name| name.contains(&model)))
            .ok_or_else(|| {
                CompareError::Refused(format!(
                    "run {} has no one model \"{model}\". Its models are {}",
                    run.id,
                    names(&all)
                ))
            })
    }
}

fn names(sides: &[Side]) -> String {
    Vec::from_iter(sides.iter().map(Side::model)).join(", ")
}

pub struct Sides {
    /// Each candidate after its baseline.
    pub(crate) pairs: Vec<(Side, Side)>,
    /// Baselines without a candidate.
    pub(crate) unmatched: Vec<Side>,
}

/// A baseline of several models is matched by name, or if it
/// stands alone, its first model is the baseline of the others.
pub fn sides(baseline: Vec<Side>, named: Vec<Side>) -> Result<Sides, CompareError> {
    let mut candidates: Vec<Side> = Vec::new();
    for side in named {
        candidates.extend((!candidates.iter().any(|known| known.is(&side))).then_some(side));
    }
    let refused = |message: String| Err(CompareError::Refused(message));
    let pairs: Vec<(Side, Side)> = match &baseline[..] {
        [] => Vec::new(),
        [first, others @ ..] if candidates.is_empty() => {
            others.iter().map(|other| (first.clone(), other.clone())).collect()
        }
        [only] => {
            // A run can be compared with itself, but a model is not among its own rivals.
            let rivals = candidates.iter().filter(|side| candidates.len() == 1 || !side.is(only));
            rivals.map(|candidate| (only.clone(), candidate.clone())).collect()
        }
        [first, ..] => {
            let with_namesake = |candidate: &Side| {
                Some((
                    baseline.iter().find(|side| side.model() == candidate.model())?.clone(),
                    candidate.clone(),
                ))
            };
            let Some(pairs) = candidates.iter().map(with_namesake).collect() else {
                let (id, model) = (&first.run.id, first.model());
                return refused(format!(
                    "run {id} has several models: {}. Name the baseline, as in {id}:{model}",
                    names(&baseline)
                ));
            };
            pairs
        }
    };
    if pairs.is_empty() {
        return refused("there is only one model to compare. Name a candidate too".to_owned());
    }
    let is_used =
        |side: &Side| pairs.iter().any(|(before, after)| before.is(side) || after.is(side));
    Ok(Sides { unmatched: baseline.into_iter().filter(|side| !is_used(side)).collect(), pairs })
}
