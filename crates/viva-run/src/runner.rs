//! Attempts whatever items a run lacks, and stores each record as it arrives.

use std::num::NonZeroUsize;
use std::pin::pin;

use futures::StreamExt;
use viva_model::ModelError;

use crate::evaluation::{Evaluation, Item, Record, Stage};
use crate::models::{Loaded, Models, Roster};
use crate::store::{Claim, Store, StoreError};

/// Told how a run is going.
pub trait Observer {
    fn stage_started(&self, title: &str, done: u64, total: u64);
    fn items_stored(&self, count: u64);
    fn stage_finished(&self);
}

/// Why a run ended early. It can be resumed after any of these.
#[derive(Debug, thiserror::Error)]
pub enum Stop {
    #[error("interrupted")]
    Interrupted,
    #[error(transparent)]
    Model(#[from] ModelError),
    #[error(transparent)]
    Store(#[from] StoreError),
}

pub struct Runner<'a> {
    pub store: &'a Store,
    pub claim: &'a Claim,
    pub roster: &'a dyn Roster,
    pub observer: &'a dyn Observer,
    pub concurrency: NonZeroUsize,
}

impl Runner<'_> {
    /// Runs to the end, or until `interrupt` completes.
    pub async fn run<E: Evaluation>(
        &self,
        evaluation: &E,
        interrupt: impl Future,
    ) -> Result<(), Stop> {
        let outcome = tokio::select! {
            biased;
            _ = interrupt => Err(Stop::Interrupted),
            outcome = self.run_stages(evaluation) => outcome,
        };
        self.observer.stage_finished();
        outcome
    }

    async fn run_stages<E: Evaluation>(&self, evaluation: &E) -> Result<(), Stop> {
        let mut loaded = Loaded::new();
        let mut number = 0;
        while let Some(stage) =
            evaluation.plan(number, self.store.records_before(self.claim.run(), number))?
        {
            loaded.retain(|name, _| stage.models.contains(name));
            self.run_stage(evaluation, number, stage, &mut loaded).await?;
            number += 1;
        }
        Ok(self.store.mark_complete(self.claim)?)
    }

    async fn run_stage<E: Evaluation>(
        &self,
        evaluation: &E,
        number: usize,
        stage: Stage<'_, E::Task>,
        loaded: &mut Loaded,
    ) -> Result<(), Stop> {
        let done = self.store.positions(self.claim.run(), number)?;
        if done.len() as u64 == stage.len {
            return Ok(());
        }
        self.observer.stage_started(&stage.title, done.len() as u64, stage.len);
        for name in &stage.models {
            if !loaded.contains_key(name) {
                loaded.insert(name.clone(), self.roster.load(name).await?);
            }
        }
        let (loaded, is_measurement) = (&*loaded, stage.measures);
        let attempt = |Item { id, subject, position, task }| async move {
            let models = Models::new(loaded);
            let attempt = evaluation.attempt(task, &models).await?;
            let (outcome, unscored, usage) =
                (attempt.outcome, attempt.unscored, models.into_usage());
            Ok(Record {
                id,
                subject,
                outcome,
                unscored,
                stage: number,
                position,
                is_measurement,
                usage,
            })
        };
        let pending = stage.items.filter(|item| !done.contains(&item.position));
        let attempts =
            futures::stream::iter(pending).map(attempt).buffer_unordered(self.concurrency.get());
        let mut batches = pin!(attempts.ready_chunks(self.concurrency.get()));
        while let Some(batch) = batches.next().await {
            let mut failure: Option<ModelError> = None;
            let records: Vec<_> = batch
                .into_iter()
                .filter_map(|result| result.map_err(|error| failure = Some(error)).ok())
                .collect();
            self.store.append(self.claim, &records)?;
            self.observer.items_stored(records.len() as u64);
            if let Some(error) = failure {
                return Err(error.into());
            }
            // Models that answer at once would otherwise keep an interruption from being seen.
            tokio::task::yield_now().await;
        }
        self.observer.stage_finished();
        Ok(())
    }
}
