//! The submitter: cuts a stage into chunks, keeps every worker supplied, and stores what returns.
//! Which worker gets a chunk, and what happens when one dies, is left to the work queue.

use std::collections::{HashSet, VecDeque};
use std::time::Duration;

use futures::stream::FuturesUnordered;
use futures::{StreamExt, TryFutureExt};
use tokio::time::Instant;
use viva_model::ModelError;
use viva_store::{ChunkRef, Money, Store, StoreError};

use super::leases::LeaseBudget;
use super::messages::{
    ChunkRequest, ChunkResponse, Halt, Lease, ModelLimits, RawSet, packed, unpacked,
};
use super::{CHUNK_VERSION, ChunkOutcome, Distributed, WorkerGroup};
use crate::ClusterError;
use crate::calls::{CallContext, FIRST_REPLY_WAIT, ModelConfig, Share};
use crate::evaluation::Evaluation;
use crate::models::Approver;
use crate::progress::{Observer, Stop};
use crate::stage_executor::Set;

/// A chunk should take this long, or longer if more than so many would be sent each second.
const CHUNK_SECONDS: f64 = 3.0;
const CHUNKS_A_SECOND: f64 = 20.0;
/// In a shorter chunk, a worker spends more time waiting for the next than working.
const LAST_CHUNK_SECONDS: f64 = 1.0;
const MAX_CHUNK_BYTES: usize = 4 << 20;
/// For the items of all the chunks that are out.
const MAX_OUT_BYTES: usize = 64 << 20;
const WORKER_POLL: Duration = Duration::from_secs(2);
/// How long a stage waits for a worker once all have gone.
const NO_WORKER_TIMEOUT: Duration = Duration::from_secs(30);
/// Items that are lost so often are probably the cause.
const MAX_LOSSES: u32 = 3;

pub(crate) struct Dispatcher<'a> {
    pub store: &'a Store,
    pub run: &'a str,
    pub observer: &'a dyn Observer,
    pub approver: &'a dyn Approver,
    pub distributed: Distributed<'a>,
    pub context: &'a CallContext,
}

/// A chunk that is out.
struct Chunk {
    chunk_ref: ChunkRef,
    /// Each with how often it has been lost.
    sets: Vec<(RawSet, u32)>,
    lease: Option<Lease>,
    /// It has one of so many parts of each limit on rate.
    parts: usize,
}

/// One stage in progress.
struct StageState<'a, I> {
    job: String,
    model_config: Vec<&'a ModelConfig>,
    fresh: I,
    returned: VecDeque<(RawSet, u32)>,
    /// Items that have no record and are in no chunk.
    waiting: u64,
    /// The queue and the parts of each chunk that is out.
    out: Vec<(String, usize)>,
    budget: Option<LeaseBudget>,
    /// Of the latest chunk to finish, and how long each of them took.
    measured: Option<(usize, f64)>,
    /// Until then, or until a chunk finishes, one goes alone: a wrong key is refused once.
    alone_until: Instant,
}

fn unavailable(cause: impl ToString) -> Stop {
    ModelError::Unavailable(cause.to_string()).into()
}

impl<'a> Dispatcher<'a> {
    /// Publishes the run, and stores what became of the chunks of an earlier process.
    pub async fn begin(&self) -> Result<(), Stop> {
        let (store, run) = (self.store, self.run);
        self.distributed.queue.publish(run, store.plan_bytes(run)?).await.map_err(unavailable)?;
        let wait = async |chunk_ref: ChunkRef| (self.wait(&chunk_ref).await, chunk_ref);
        let mut earlier =
            FuturesUnordered::from_iter(store.open_chunks(run)?.into_iter().map(wait));
        while let Some((outcome, chunk_ref)) = earlier.next().await {
            self.store(&chunk_ref, outcome.map_err(unavailable)?).await?.ok();
        }
        Ok(())
    }

    pub async fn run_stage<E: Evaluation>(
        &self,
        evaluation: &E,
        (stage, measures): (usize, bool),
        models: &[String],
        (sets, waiting): (impl Iterator<Item = Set<E::Task>>, u64),
    ) -> Result<(), Stop> {
        let (queue, device) = (self.distributed.queue, evaluation.needs().device);
        let list_workers = async || queue.worker_groups(models, device.as_deref()).await;
        let mut groups = list_workers().await.map_err(ModelError::misconfigured)?;
        let mut state = self.stage_state(models, sets, waiting)?;
        let (mut active, mut last_seen) = (FuturesUnordered::new(), Instant::now());
        let mut next_call = last_seen + WORKER_POLL;
        loop {
            while !self.context.stopping.is_cancelled()
                && let Some(chunk) = self.next_chunk(&mut state, &groups)?
            {
                let order = self.order(&state, &chunk, (E::KIND, stage, measures)).await?;
                let lease = chunk.lease.map_or(Money::ZERO, |lease| lease.amount);
                let opened = chunk.chunk_ref.clone();
                self.context
                    .journal
                    .with_store(move |store, _| store.open_chunk(&opened, lease))
                    .await?;
                active.push(async move {
                    let sent = queue.send(&chunk.chunk_ref, order);
                    (sent.and_then(|()| self.wait(&chunk.chunk_ref)).await, chunk)
                });
            }
            if active.is_empty() && (state.waiting == 0 || self.context.stopping.is_cancelled()) {
                return Ok(());
            }
            tokio::select! {
                Some((outcome, chunk)) = active.next() => {
                    self.receive(&mut state, chunk, outcome.map_err(unavailable)?).await?;
                }
                () = tokio::time::sleep_until(next_call) => {
                    match list_workers().await {
                        Ok(present) => (groups, last_seen) = (present, Instant::now()),
                        Err(cause) if last_seen.elapsed() > NO_WORKER_TIMEOUT => self.context.stop(unavailable(cause.to_string())),
                        Err(_) => groups.clear(),
                    }
                    next_call = Instant::now() + WORKER_POLL;
                }
            }
        }
    }

    fn stage_state<I>(
        &self,
        models: &[String],
        fresh: I,
        waiting: u64,
    ) -> Result<StageState<'a, I>, Stop> {
        let (store, run) = (self.store, self.run);
        let model_config = Vec::from_iter(
            self.distributed.model_config.iter().filter(|model| models.contains(&model.name)),
        );
        let limit = store
            .find(run)?
            .max_cost
            .filter(|_| model_config.iter().any(|model| model.price.is_some()));
        let spent = Money::of_dollars(store.charged(run)?);
        Ok(StageState {
            job: random_name()?,
            model_config,
            fresh,
            returned: VecDeque::new(),
            waiting,
            out: Vec::new(),
            budget: limit.map(|limit| LeaseBudget::new(Money::of_dollars(limit) - spent)),
            measured: None,
            alone_until: Instant::now() + FIRST_REPLY_WAIT,
        })
    }

    /// `None` if there is no room, no rate, no money or no item for one now.
    fn next_chunk<T: serde::Serialize>(
        &self,
        state: &mut StageState<'_, impl Iterator<Item = Set<T>>>,
        groups: &[WorkerGroup],
    ) -> Result<Option<Chunk>, Stop> {
        let slots: usize = groups.iter().map(|group| group.slots).sum();
        let taken = |group: &WorkerGroup| {
            state.out.iter().filter(|(queue, _)| *queue == group.queue).count()
        };
        let group = groups
            .iter()
            .filter(|group| taken(group) < group.slots)
            .min_by_key(|group| 1000 * taken(group) / group.slots);
        let is_limited =
            state.model_config.iter().any(|model| Share::of(model.limits, 1).is_some());
        let rate_out: f64 = state.out.iter().map(|&(_, parts)| 1.0 / parts as f64).sum();
        let has_rate = !is_limited || rate_out + 1.0 / slots as f64 <= 1.0 + 1e-9;
        let is_proven = state.measured.is_some() || Instant::now() >= state.alone_until;
        let Some(group) = group.filter(|_| has_rate && (is_proven || state.out.is_empty())) else {
            return Ok(None);
        };

        let concurrency = group.concurrency.div_ceil(group.slots);
        let wanted = state.measured.map_or(1, |(items, seconds)| {
            let by_time = CHUNK_SECONDS.max(slots as f64 / CHUNKS_A_SECOND) / seconds;
            // The last chunks are smaller, so that all workers finish together.
            let by_rest =
                (state.waiting as usize / slots).max((LAST_CHUNK_SECONDS / seconds) as usize);
            (by_time as usize)
                .min(4 * items)
                .min(by_rest)
                .max(concurrency.min(by_rest.saturating_add(1)))
        });
        let (mut sets, mut items, mut bytes) = (Vec::new(), 0, 0);
        while items < wanted && bytes < MAX_CHUNK_BYTES.min(MAX_OUT_BYTES / slots) {
            let written = |set: Set<T>| set.try_map(|task| serde_json::value::to_raw_value(&task));
            let next = state
                .returned
                .pop_front()
                .map(Ok)
                .or_else(|| Some(written(state.fresh.next()?).map(|set| (set, 0))));
            let Some((set, losses)) = next.transpose().map_err(StoreError::Unwritable)? else {
                state.waiting = items as u64;
                break;
            };
            items += set.items.len();
            bytes += set.items.iter().map(|(_, item)| item.task.get().len()).sum::<usize>();
            sets.push((set, losses));
        }
        if sets.is_empty() {
            return Ok(None);
        }
        let lease = match state
            .budget
            .as_mut()
            .map(|budget| budget.lease(items, 2 * concurrency, state.out.is_empty()))
        {
            Some(None) => {
                sets.into_iter().rev().for_each(|set| state.returned.push_front(set));
                return Ok(None);
            }
            lease => lease.flatten(),
        };
        state.waiting = state.waiting.saturating_sub(items as u64);
        state.out.push((group.queue.clone(), slots));
        let chunk_ref = ChunkRef {
            run: self.run.to_owned(),
            chunk: random_name()?,
            queue: group.queue.clone(),
            spends: lease.is_some_and(|lease| lease.amount > Money::ZERO),
        };
        Ok(Some(Chunk { chunk_ref, sets, lease, parts: slots }))
    }

    async fn order<I>(
        &self,
        state: &StageState<'_, I>,
        chunk: &Chunk,
        (kind, stage, measures): (&str, usize, bool),
    ) -> Result<Vec<u8>, Stop> {
        let sets = Vec::from_iter(chunk.sets.iter().map(|(set, _)| set));
        let turns = Vec::from_iter(sets.iter().flat_map(|set| &set.items).map(|(turn, _)| *turn));
        let saved = self.context.journal.with_store(move |store, lock| {
            turns
                .iter()
                .map(|&turn| store.saved_replies(lock.run(), stage, turn))
                .collect::<Result<Vec<_>, _>>()
        });
        let replies = saved.await?.into_iter().flatten().collect();
        let conditions = |model: &&ModelConfig| ModelLimits {
            name: model.name.clone(),
            preset: model.preset.clone(),
            helping_preset: model.helping_preset.clone(),
            price: model.price,
            retries: model.retries,
            share: Share::of(model.limits, chunk.parts),
        };
        let order = ChunkRequest {
            version: CHUNK_VERSION,
            kind: kind.to_owned(),
            job: state.job.clone(),
            stage,
            measures,
            models: state.model_config.iter().map(conditions).collect(),
            lease: chunk.lease,
            sets,
            replies,
        };
        packed(&order).map_err(|error| unavailable(format!("a chunk cannot be written: {error}")))
    }

    /// If the run stops meanwhile, so does the chunk.
    async fn wait(&self, chunk_ref: &ChunkRef) -> Result<ChunkOutcome, ClusterError> {
        let recall = async {
            self.context.stopping.cancelled().await;
            self.distributed.queue.recall(chunk_ref).await;
            std::future::pending().await
        };
        tokio::select! {
            outcome = self.distributed.queue.wait(chunk_ref) => outcome,
            never = recall => never,
        }
    }

    /// The inner error is why the chunk was lost.
    async fn store(
        &self,
        chunk_ref: &ChunkRef,
        outcome: ChunkOutcome,
    ) -> Result<Result<ChunkResponse, ClusterError>, Stop> {
        let Self { store, approver, .. } = *self;
        let results = match outcome {
            ChunkOutcome::Returned(result) => {
                for picture in &result.pictures {
                    store.image_store().keep(picture).map_err(|error| {
                        unavailable(format!("a picture cannot be stored: {error}. Free some space"))
                    })?;
                }
                unpacked(&result.results)
                    .map_err(|error| format!("its results are damaged: {error}").into())
            }
            ChunkOutcome::Untouched => Ok(ChunkResponse::default()),
            ChunkOutcome::Lost(cause) => Err(cause.into()),
        };
        let ended = chunk_ref.clone();
        let stored = self.context.journal.with_store(move |store, lock| {
            match &results {
                Ok(done) => store.close_chunk(lock, &ended, &done.entries, &done.records)?,
                Err(_) => store.lose_chunk(&ended)?,
            }
            Ok(results)
        });
        let results = stored.await?;
        if let Err(cause) = &results {
            let money = if chunk_ref.spends {
                ", and all its lease counts against the limit on cost"
            } else {
                ""
            };
            approver.notify(&format!(
                "a chunk is lost, because {cause}. Its items go out again{money}"
            ));
        }
        self.distributed.queue.discard_chunk(chunk_ref);
        Ok(results)
    }

    async fn receive<I>(
        &self,
        state: &mut StageState<'_, I>,
        chunk: Chunk,
        outcome: ChunkOutcome,
    ) -> Result<(), Stop> {
        let Chunk { chunk_ref, mut sets, lease, parts } = chunk;
        let place =
            state.out.iter().position(|(queue, own)| (queue, *own) == (&chunk_ref.queue, parts));
        place.map(|place| state.out.swap_remove(place));
        match self.store(&chunk_ref, outcome).await? {
            Ok(results) => {
                let done = HashSet::<u32>::from_iter(
                    results.records.iter().map(|record| record.position()),
                );
                sets.retain(|(set, _)| {
                    set.items.iter().any(|(_, item)| !done.contains(&item.position))
                });
                self.observer.items_stored(done.len() as u64);
                if !done.is_empty() {
                    state.measured = Some((done.len(), results.seconds / done.len() as f64));
                }
                if let Some((budget, lease)) = state.budget.as_mut().zip(lease) {
                    budget.take_back(lease, &results);
                }
                match results.halt {
                    Some(Halt::Misconfigured(cause)) => {
                        self.context.stop(ModelError::Misconfigured(cause).into())
                    }
                    Some(Halt::Unavailable(cause)) => self.context.stop(unavailable(cause)),
                    Some(Halt::LeaseSpent) if lease.is_none_or(|lease| lease.is_last) => {
                        self.context.stop(ModelError::OverBudget.into());
                    }
                    Some(Halt::LeaseSpent | Halt::Withdrawn) | None => {}
                }
            }
            Err(cause) => {
                sets.iter_mut().for_each(|(_, losses)| *losses += 1);
                if sets.iter().any(|(_, losses)| *losses >= MAX_LOSSES) {
                    self.context.stop(unavailable(format!(
                        "the same items were lost {MAX_LOSSES} times, last because {cause}. Look at the workers' messages"
                    )));
                }
            }
        }
        state.waiting += sets.iter().map(|(set, _)| set.items.len() as u64).sum::<u64>();
        sets.into_iter().rev().for_each(|set| state.returned.push_front(set));
        Ok(())
    }
}

fn random_name() -> Result<String, Stop> {
    crate::secret()
        .map_err(|error| unavailable(format!("the system gives no random numbers: {error}")))
}
