//! An evaluation behind a pointer, for code that handles every kind.

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use viva_report::Report;
use viva_run::{Evaluation, Forecast, Measure, ModelConfig, Needs, Runner, Stop};
use viva_store::{NewRun, Run, RunLock, Store, StoreError};

pub type Interruption<'a> = &'a dyn Fn() -> LocalBoxFuture<'static, ()>;

/// An [`Evaluation`] of any type.
pub trait AnyEvaluation {
    fn kind(&self) -> &'static str;
    fn measurements(&self) -> u64;
    fn needs(&self) -> Needs;
    fn measures(&self) -> Vec<Measure>;
    fn headline(&self) -> Option<&str>;
    fn other_metrics(&self) -> Vec<&str>;
    fn chance(&self, metric: &str, group: Option<&str>) -> Option<f64>;
    fn forecast<'a>(
        &'a self,
        models: &'a [&ModelConfig],
    ) -> LocalBoxFuture<'a, Result<Forecast, Stop>>;
    fn start(&self, store: &Store, run: &NewRun) -> Result<RunLock, StoreError>;
    fn run<'a>(
        &'a self,
        runner: &'a Runner<'_>,
        interruption: Interruption<'a>,
    ) -> LocalBoxFuture<'a, Result<(), Stop>>;
    fn report(&self, store: &Store, run: &Run) -> Result<Report, StoreError>;
}

impl<E: Evaluation> AnyEvaluation for E {
    fn kind(&self) -> &'static str {
        E::KIND
    }

    fn measurements(&self) -> u64 {
        Evaluation::measurements(self)
    }

    fn needs(&self) -> Needs {
        Evaluation::needs(self)
    }

    fn measures(&self) -> Vec<Measure> {
        Evaluation::measures(self)
    }

    fn headline(&self) -> Option<&str> {
        Evaluation::headline(self)
    }

    fn other_metrics(&self) -> Vec<&str> {
        Evaluation::other_metrics(self)
    }

    fn chance(&self, metric: &str, group: Option<&str>) -> Option<f64> {
        Evaluation::chance(self, metric, group)
    }

    fn forecast<'a>(
        &'a self,
        models: &'a [&ModelConfig],
    ) -> LocalBoxFuture<'a, Result<Forecast, Stop>> {
        viva_run::forecast(self, models).boxed_local()
    }

    fn start(&self, store: &Store, run: &NewRun) -> Result<RunLock, StoreError> {
        viva_run::start_run(store, run, self)
    }

    fn run<'a>(
        &'a self,
        runner: &'a Runner<'_>,
        interruption: Interruption<'a>,
    ) -> LocalBoxFuture<'a, Result<(), Stop>> {
        runner.run(self, interruption).boxed_local()
    }

    fn report(&self, store: &Store, run: &Run) -> Result<Report, StoreError> {
        viva_report::report(store, run, self)
    }
}
