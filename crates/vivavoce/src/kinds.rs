//! The one place that knows which evaluation each kind of stored run holds.

use std::path::Path;

use viva_exam::Exam;
use viva_run::{Evaluation, Run, Store};

use crate::failure::{Failure, Outcome};

/// Something to do with a stored run of any kind.
pub trait Visitor {
    fn visit<E: Evaluation>(self, store: &Store, run: &Run, evaluation: &E) -> Outcome;
}

pub fn visit(folder: &Path, reference: &str, visitor: impl Visitor) -> Outcome {
    let store = Store::open(folder)?;
    let run = store.find(reference)?;
    match run.kind.as_str() {
        Exam::KIND => visitor.visit(&store, &run, &store.evaluation::<Exam>(&run)?),
        kind => Err(Failure::refused(format!(
            "run {} is of the kind \"{kind}\", which this Viva does not know. Upgrade Viva",
            run.id
        ))),
    }
}
