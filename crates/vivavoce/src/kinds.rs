//! The one place that knows which evaluation each kind of stored run holds.

use viva_arena::Arena;
use viva_bank::BankJob;
use viva_exam::Exam;
use viva_judge::{Audit, Judging};
use viva_phone::Phone;
use viva_report::{Baseline, Kinds, RunIndex};
use viva_run::{Evaluation, Shown};
use viva_sandbox::{Authoring, Calibration, Sandbox};
use viva_store::{Address, Run, Store, StoreError};

use crate::api::Custom;
use crate::failure::Outcome;

/// Evaluates `$body` with `$kind` standing for the type of evaluation that has this name.
macro_rules! by_kind {
    ($name:expr, $kind:ident => $body:expr, $unknown:expr) => {
        by_kind!($name, $kind => $body, $unknown; Exam, Arena, Judging, Audit, Sandbox, Calibration, Authoring, Phone, BankJob, Baseline, Custom)
    };
    ($name:expr, $kind:ident => $body:expr, $unknown:expr; $($known:ty),+) => {
        match $name {
            $(<$known>::KIND => {
                type $kind = $known;
                $body
            })+
            _ => $unknown,
        }
    };
}

/// The same for a stored run.
macro_rules! with_kind {
    ($store:expr, $run:expr, $kind:ident => $body:expr) => {
        by_kind!(
            $run.kind.as_str(),
            $kind => $body,
            Err($store.foreign($run).into())
        )
    };
}

/// Something to do with a stored run of any kind.
pub trait Visitor {
    type Output;

    fn visit<E: Evaluation>(
        self,
        store: &Store,
        run: &Run,
        evaluation: &E,
    ) -> Outcome<Self::Output>;
}

pub fn visit<V: Visitor>(store: &Store, run: &Run, visitor: V) -> Outcome<V::Output> {
    with_kind!(store, run, E => visitor.visit(store, run, &viva_run::load_evaluation::<E>(&store, run)?))
}

#[cfg(feature = "cluster")]
pub fn read_plan(kind: &str, bytes: &[u8]) -> std::io::Result<viva_run::Plan> {
    let unknown = || std::io::Error::other(format!("its kind is \"{kind}\""));
    by_kind!(kind, E => viva_run::Plan::read::<E>(bytes), Err(unknown()))
}

pub struct AllKinds;

impl Kinds for AllKinds {
    fn digest(&self, store: &Store, run: &Run) -> Result<RunIndex, StoreError> {
        with_kind!(store, run, E => RunIndex::build(store, run, &viva_run::load_evaluation::<E>(&store, run)?))
    }

    fn item(&self, store: &Store, run: &Run, at: Address) -> Result<Option<Shown>, StoreError> {
        with_kind!(store, run, E => Ok(store.record(&run.id, at)?.map(Shown::of::<E>)))
    }
}
