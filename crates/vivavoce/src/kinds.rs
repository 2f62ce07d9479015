//! The one place that knows which evaluation each kind of stored run holds.

use std::path::Path;

use viva_arena::Arena;
use viva_exam::{Exam, Workshop};
use viva_judge::{Audit, Judging};
use viva_phone::Phone;
use viva_run::{Address, Digest, Evaluation, Kinds, Run, Shown, Store, StoreError};
use viva_sandbox::{Calibration, Sandbox};

use crate::failure::Outcome;

/// Evaluates `$body` with `$kind` standing for the run's type of evaluation.
macro_rules! with_kind {
    ($run:expr, $kind:ident => $body:expr) => {
        with_kind!($run, $kind => $body; Exam, Arena, Judging, Audit, Sandbox, Calibration, Phone, Workshop)
    };
    ($run:expr, $kind:ident => $body:expr; $($known:ty),+) => {
        match $run.kind.as_str() {
            $(<$known>::KIND => {
                type $kind = $known;
                $body
            })+
            kind => {
                Err(StoreError::UnknownKind { run: $run.id.clone(), kind: kind.to_owned() }.into())
            }
        }
    };
}

/// Something to do with a stored run of any kind.
pub trait Visitor {
    fn visit<E: Evaluation>(self, store: &Store, run: &Run, evaluation: &E) -> Outcome;
}

pub fn visit(folder: &Path, reference: &str, visitor: impl Visitor) -> Outcome {
    let store = Store::open(folder)?;
    let run = store.find(reference)?;
    with_kind!(run, E => visitor.visit(&store, &run, &store.evaluation::<E>(&run)?))
}

pub struct AllKinds;

impl Kinds for AllKinds {
    fn digest(&self, store: &Store, run: &Run) -> Result<Digest, StoreError> {
        with_kind!(run, E => Digest::build(store, run, &store.evaluation::<E>(run)?))
    }

    fn item(&self, store: &Store, run: &Run, at: Address) -> Result<Option<Shown>, StoreError> {
        with_kind!(run, E => Ok(store.record(&run.id, at)?.map(Shown::of::<E>)))
    }
}
