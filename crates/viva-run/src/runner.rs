//! Attempts whatever items a run lacks, and stores their records as they arrive.

use std::num::NonZeroUsize;
use std::time::Duration;

use tokio::sync::Semaphore;
use viva_model::ModelError;

use crate::abroad::{Abroad, Dispatcher};
use crate::calls::{Clerk, Shift};
use crate::evaluation::{Evaluation, Stage};
use crate::models::{Attendant, Premises, Roster};
use crate::rounds::Rounds;
use crate::sitting::{Seats, Sitting, sets};
use crate::store::{Claim, Store, StoreError};

/// How long a run that stops of its own accord waits for replies that it has asked for.
const PATIENCE: Duration = Duration::from_secs(3600);

/// Told how a run is going.
pub trait Observer {
    fn stage_started(&self, title: &str, done: u64, total: u64);
    fn items_stored(&self, count: u64);
    fn stage_finished(&self);
    /// The run is stopping, and replies that were asked for are slow to come.
    fn awaiting_replies(&self) {}
}

/// Why a run ended early. It can be resumed after any of these.
#[derive(Debug, thiserror::Error)]
pub enum Stop {
    #[error("interrupted")]
    Interrupted,
    #[error("{0} items got no reply, and another try may score them")]
    Unanswered(u32),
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
    pub attendant: &'a dyn Attendant,
    /// How many items are in progress at once.
    pub concurrency: NonZeroUsize,
    /// How long an interrupted run waits for replies that it has asked for.
    pub grace: Duration,
    /// With this, no item is attempted here, and the roster and the concurrency are not used.
    pub abroad: Option<Abroad<'a>>,
}

impl Runner<'_> {
    /// Runs to the end, or until an interruption. A second one ends the grace.
    pub async fn run<E: Evaluation, F: Future>(
        &self,
        evaluation: &E,
        interruption: impl Fn() -> F,
    ) -> Result<(), Stop> {
        let run = self.store.find(self.claim.run())?;
        let (mut clerk, journal) = Clerk::new(self.store, self.claim, self.observer);
        let shift =
            Shift::new(journal, run.max_cost, self.store.charged(&run.id)?, run.reads_cache);
        let patience = async {
            let notice = async {
                shift.stopping.cancelled().await;
                tokio::time::sleep(Duration::from_millis(500)).await;
                self.observer.awaiting_replies();
                tokio::time::sleep(PATIENCE).await;
            };
            let grace = async {
                interruption().await;
                let was_stopping = shift.stopping.is_cancelled();
                shift.stop(Stop::Interrupted);
                if !was_stopping {
                    let _ = tokio::time::timeout(self.grace, interruption()).await;
                }
            };
            tokio::select! {
                () = grace => {}
                () = notice => {}
            }
        };
        let outcome = tokio::select! {
            biased;
            () = patience => Ok(()),
            outcome = self.run_stages(evaluation, &shift) => outcome,
            error = clerk.serve() => Err(error.into()),
        };
        let closed = clerk.close();
        self.observer.stage_finished();
        // A plan is published again with each sitting, so only chunks that are out need it.
        if let Some(abroad) =
            self.abroad.filter(|_| self.store.open_chunks(&run.id).is_ok_and(|out| out.is_empty()))
        {
            abroad.courier.discard_run(&run.id).await;
        }
        match (outcome, shift.into_cause()) {
            (Err(error @ Stop::Store(_)), _) | (_, Some(error)) | (Err(error), None) => Err(error),
            (Ok(()), None) => Ok(closed.and_then(|()| self.store.mark_complete(self.claim))?),
        }
    }

    async fn run_stages<E: Evaluation>(&self, evaluation: &E, shift: &Shift) -> Result<(), Stop> {
        let (run, mut seats) = (self.claim.run(), Seats::new());
        match self.abroad {
            Some(abroad) => Dispatcher { runner: self, abroad, shift }.begin().await?,
            // Their items are done again here, so what becomes of them must never be stored.
            None => self
                .store
                .open_chunks(run)?
                .iter()
                .try_for_each(|chunk| self.store.lose_chunk(chunk))?,
        }
        let mut rounds = match self.store.find(run)?.max_cost.filter(|_| E::BUDGETS_IN_ROUNDS) {
            Some(limit) => Rounds::within(limit, (self.store, run), evaluation)?,
            None => Rounds::single(),
        };
        loop {
            let (mut number, mut unanswered, mut must_stop) = (0, 0, false);
            while !must_stop
                && let Some(stage) =
                    evaluation.plan(number, self.store.records_before(run, number))?
            {
                let feeds_later_stages = !stage.measures && !E::PASSES_ON_GAPS;
                // A server's seat holds no weights, and must keep its limits on rate.
                seats.retain(|name, seat| stage.models.contains(name) || seat.terms().is_remote);
                self.run_stage(evaluation, shift, (number, stage), &rounds, &mut seats).await?;
                unanswered += self.store.unanswered(run, number)?;
                must_stop = shift.stopping.is_cancelled() || (feeds_later_stages && unanswered > 0);
                number += 1;
            }
            if must_stop
                || !rounds.advance(self.store.charged(run)?, shift.largest_hold().dollars())
            {
                return if unanswered > 0 { Err(Stop::Unanswered(unanswered)) } else { Ok(()) };
            }
        }
    }

    async fn run_stage<E: Evaluation>(
        &self,
        evaluation: &E,
        shift: &Shift,
        (number, stage): (usize, Stage<'_, E::Task>),
        rounds: &Rounds,
        seats: &mut Seats,
    ) -> Result<(), Stop> {
        let is_settled = self.store.settled(self.claim.run(), number)?;
        let done = is_settled.values().filter(|&&is_settled| is_settled).count() as u64;
        let mut sets =
            sets(stage.items, &is_settled).filter(|set| rounds.includes(set.id())).peekable();
        if done == stage.len || sets.peek().is_none() {
            return Ok(());
        }
        self.observer.stage_started(&stage.title, done, stage.len);
        if let Some(abroad) = self.abroad {
            let (dispatcher, rest) =
                (Dispatcher { runner: self, abroad, shift }, (sets, stage.len - done));
            dispatcher.run_stage(evaluation, (number, stage.measures), &stage.models, rest).await?;
            self.observer.stage_finished();
            return Ok(());
        }
        for name in &stage.models {
            if !seats.contains_key(name) {
                let loading = shift.stopping.run_until_cancelled(self.roster.load(name));
                seats.insert(name.clone(), loading.await.ok_or(ModelError::Withdrawn)??);
            }
        }
        let sitting = Sitting {
            shift,
            seats,
            premises: Premises {
                album: self.store.album(),
                attendant: self.attendant,
                stopping: &shift.stopping,
                is_guest: false,
            },
            stage: number,
            measures: stage.measures,
            desks: (&Semaphore::new(self.concurrency.get()), self.concurrency.get()),
            is_cautious: true,
        };
        sitting.attempt_all(evaluation, sets).await;
        shift.journal.flush().await?;
        self.observer.stage_finished();
        Ok(())
    }
}
