//! What makes an evaluation known to the command line, suites and the library.

use std::sync::Arc;

use clap::{ArgMatches, Command};
use viva_run::Evaluation;
use viva_store::{NewRun, Run, Store};

use crate::any_evaluation::AnyEvaluation;
use crate::failure::Outcome;
use crate::global::Global;
use crate::launch::Launch;

/// All that a user can say of one kind of run.
pub trait Spec: clap::Args + 'static {
    type Evaluation: Evaluation + 'static;

    /// Reads its files and chooses its models. Nothing is asked or stored yet.
    fn plan<'a>(&'a self, global: &'a Global) -> Outcome<(Launch<'a>, Self::Evaluation)>;
}

/// The same for a run that asks no model, such as an import.
pub trait OfflineSpec: clap::Args {
    type Evaluation: Evaluation;

    /// Adds its settings, inputs and warnings to `run`.
    fn plan(&self, run: &mut NewRun, global: &Global) -> Outcome<Self::Evaluation>;
}

/// A [`Spec`] of any type.
pub trait AnySpec {
    fn plan_any<'a>(&'a self, global: &'a Global) -> Outcome<(Launch<'a>, Box<dyn AnyEvaluation>)>;
}

impl<S: Spec> AnySpec for S {
    fn plan_any<'a>(&'a self, global: &'a Global) -> Outcome<(Launch<'a>, Box<dyn AnyEvaluation>)> {
        let (launch, evaluation) = self.plan(global)?;
        Ok((launch, Box::new(evaluation)))
    }
}

type Parser = dyn Fn(&ArgMatches) -> Result<Box<dyn AnySpec>, clap::Error> + Send + Sync;

/// One type of spec, under the name that commands and suites call it by.
#[derive(Clone)]
pub struct SpecType {
    pub name: &'static str,
    /// Of its stored runs.
    pub kind: &'static str,
    pub add_flags: fn(Command) -> Command,
    pub parse: Arc<Parser>,
}

impl SpecType {
    pub fn of<S: Spec>() -> Self {
        Self::named::<S>(S::Evaluation::KIND, |_| {})
    }

    /// `prepare` completes each spec once it is parsed.
    pub fn named<S: Spec>(
        name: &'static str,
        prepare: impl Fn(&mut S) + Send + Sync + 'static,
    ) -> Self {
        let parse = move |matches: &ArgMatches| {
            let mut spec = S::from_arg_matches(matches)?;
            prepare(&mut spec);
            Ok(Box::new(spec) as Box<dyn AnySpec>)
        };
        Self { name, kind: S::Evaluation::KIND, add_flags: S::augment_args, parse: Arc::new(parse) }
    }
}

pub trait Registry {
    fn specs(&self) -> &[SpecType];

    /// A stored run's evaluation, ready to go on.
    fn load(&self, store: &Store, run: &Run) -> Outcome<Box<dyn AnyEvaluation>>;
}
