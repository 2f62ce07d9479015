//! Attempts whatever items a run lacks, and stores their records as they arrive.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::pin::pin;
use std::time::Duration;

use async_trait::async_trait;
use futures::StreamExt;
use futures::future::join_all;
use futures::stream::FuturesUnordered;
use tokio::sync::Semaphore;
use viva_model::{Listener, ModelError};

use crate::calls::{Answer, Call, Clerk, PROBATION, Place, Seat, Shift};
use crate::evaluation::{Evaluation, Item, Record, Stage};
use crate::models::{Attendant, Models, Premises, Roster, Switchboard, unplanned};
use crate::store::{Claim, RecordRow, Store, StoreError};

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
}

type Seats = HashMap<String, Seat>;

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
        match (outcome, shift.into_cause()) {
            (Err(error @ Stop::Store(_)), _) | (_, Some(error)) | (Err(error), None) => Err(error),
            (Ok(()), None) => Ok(closed.and_then(|()| self.store.mark_complete(self.claim))?),
        }
    }

    async fn run_stages<E: Evaluation>(&self, evaluation: &E, shift: &Shift) -> Result<(), Stop> {
        let (run, mut seats, mut unanswered) = (self.claim.run(), Seats::new(), 0);
        let mut number = 0;
        while let Some(stage) = evaluation.plan(number, self.store.records_before(run, number))? {
            let feeds_later_stages = !stage.measures && !E::PASSES_ON_GAPS;
            seats.retain(|name, _| stage.models.contains(name));
            self.run_stage(evaluation, shift, number, stage, &mut seats).await?;
            unanswered += self.store.unanswered(run, number)?;
            if shift.stopping.is_cancelled() || (feeds_later_stages && unanswered > 0) {
                break;
            }
            number += 1;
        }
        if unanswered > 0 { Err(Stop::Unanswered(unanswered)) } else { Ok(()) }
    }

    async fn run_stage<E: Evaluation>(
        &self,
        evaluation: &E,
        shift: &Shift,
        number: usize,
        stage: Stage<'_, E::Task>,
        seats: &mut Seats,
    ) -> Result<(), Stop> {
        let is_settled = self.store.settled(self.claim.run(), number)?;
        let done = is_settled.values().filter(|&&is_settled| is_settled).count() as u64;
        if done == stage.len {
            return Ok(());
        }
        self.observer.stage_started(&stage.title, done, stage.len);
        for name in &stage.models {
            if !seats.contains_key(name) {
                let loading = shift.stopping.run_until_cancelled(self.roster.load(name));
                seats.insert(name.clone(), loading.await.ok_or(ModelError::Withdrawn)??);
            }
        }
        let sitting = Sitting {
            evaluation,
            shift,
            seats,
            premises: Premises {
                album: self.store.album(),
                attendant: self.attendant,
                stopping: &shift.stopping,
            },
            stage: number,
            measures: stage.measures,
            is_settled: &is_settled,
            desks: Semaphore::new(self.concurrency.get()),
        };
        let mut sets = sets(stage.items, &is_settled);
        let mut active = FuturesUnordered::new();
        // The first set goes alone, so that little is spent on one model before another fails.
        let mut probation = pin!(tokio::time::sleep(PROBATION));
        let mut room = 1;
        loop {
            while active.len() < room
                && !shift.stopping.is_cancelled()
                && let Some(set) = sets.next()
            {
                active.push(sitting.attempt_set(set));
            }
            tokio::select! {
                finished = active.next() => if finished.is_none() { break },
                () = &mut probation, if room < self.concurrency.get() => {}
            }
            room = self.concurrency.get();
        }
        shift.journal.flush().await?;
        self.observer.stage_finished();
        Ok(())
    }
}

/// The items that remain, each with its turn, in sets of neighbours that share an id. Those that
/// got no reply before come last, so that they cannot hold up the rest again.
fn sets<T>(
    items: impl Iterator<Item = Item<T>>,
    is_settled: &HashMap<u32, bool>,
) -> impl Iterator<Item = Vec<(u32, Item<T>)>> {
    let mut items = (0..).zip(items).peekable();
    let mut put_off = Vec::new();
    std::iter::from_fn(move || {
        while let Some(first) = items.next() {
            let id = first.1.id.clone();
            let rest = std::iter::from_fn(|| items.next_if(|(_, item)| item.id == id));
            let mut set = Vec::from_iter([first].into_iter().chain(rest));
            set.retain(|(_, item)| is_settled.get(&item.position) != Some(&true));
            match set.first() {
                Some((_, item)) if is_settled.contains_key(&item.position) => put_off.push(set),
                Some(_) => return Some(set),
                None => {}
            }
        }
        put_off.pop()
    })
}

/// One stage in progress.
struct Sitting<'a, E> {
    evaluation: &'a E,
    shift: &'a Shift,
    seats: &'a Seats,
    premises: Premises<'a>,
    stage: usize,
    measures: bool,
    is_settled: &'a HashMap<u32, bool>,
    desks: Semaphore,
}

impl<E: Evaluation> Sitting<'_, E> {
    /// A set's records are stored together or not at all, so that however a run stops, its
    /// models have had the same items.
    async fn attempt_set(&self, set: Vec<(u32, Item<E::Task>)>) {
        let first = set.first().filter(|(_, item)| !self.is_settled.contains_key(&item.position));
        let number = first.map(|&(turn, _)| turn);
        let attempt = async |(turn, item): (u32, Item<E::Task>)| {
            let place =
                Place { stage: self.stage as u32, turn, position: item.position, set: number };
            self.attempt(place, item).await.map_err(|cause| self.shift.stop(cause)).ok()
        };
        if let Some(records) = join_all(set.into_iter().map(attempt)).await.into_iter().collect() {
            self.shift.journal.add_records(records);
        }
    }

    async fn attempt(&self, place: Place, item: Item<E::Task>) -> Result<RecordRow, Stop> {
        let _desk = self.desks.acquire().await;
        let Item { id, subject, position, task } = item;
        let desk = Desk { shift: self.shift, seats: self.seats, place };
        let models = Models { switchboard: &desk, premises: Some(&self.premises) };
        let attempt = self.evaluation.attempt(task, &models).await?;
        Ok(RecordRow::of(Record {
            id,
            subject,
            outcome: attempt.outcome,
            unscored: attempt.unscored,
            stage: self.stage,
            position,
            is_measurement: self.measures,
        })?)
    }
}

/// One item's way to the models.
struct Desk<'a> {
    shift: &'a Shift,
    seats: &'a Seats,
    place: Place,
}

#[async_trait]
impl Switchboard for Desk<'_> {
    async fn call(
        &self,
        model: &str,
        role: &str,
        call: Call,
        listener: Option<Listener<'_>>,
    ) -> Result<Answer, ModelError> {
        let seat = self.seats.get(model).ok_or_else(|| unplanned(model))?;
        self.shift.call(seat, (self.place, role), call, listener).await
    }
}
