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
use crate::calls::{CallContext, ModelConfig, PROBATION, Share};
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
const ROLL_CALL: Duration = Duration::from_secs(2);
/// How long a stage waits for a worker once all have gone.
const DESERTION: Duration = Duration::from_secs(30);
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
    lease_budget: Option<LeaseBudget>,
    /// Of the latest chunk to finish, and how long each of them took.
    measured: Option<(usize, f64)>,
    /// Until then, or until a chunk finishes, one goes alone: a wrong key is refused once.
    probation_ends: Instant,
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
        while let Some((chunk_outcome, chunk_ref)) = earlier.next().await {
            self.store(&chunk_ref, chunk_outcome.map_err(unavailable)?).await?.ok();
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
        let roll_call = async || queue.crews(models, device.as_deref()).await;
        let mut crews = roll_call().await.map_err(ModelError::misconfigured)?;
        let mut traffic = self.traffic(models, sets, waiting)?;
        let (mut active, mut last_seen) = (FuturesUnordered::new(), Instant::now());
        let mut next_call = last_seen + ROLL_CALL;
        loop {
            while !self.context.stopping.is_cancelled()
                && let Some(chunk) = self.next_chunk(&mut traffic, &crews)?
            {
                let order = self.order(&traffic, &chunk, (E::KIND, stage, measures)).await?;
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
            if active.is_empty() && (traffic.waiting == 0 || self.context.stopping.is_cancelled()) {
                return Ok(());
            }
            tokio::select! {
                Some((chunk_outcome, chunk)) = active.next() => {
                    self.receive(&mut traffic, chunk, chunk_outcome.map_err(unavailable)?).await?;
                }
                () = tokio::time::sleep_until(next_call) => {
                    match roll_call().await {
                        Ok(present) => (crews, last_seen) = (present, Instant::now()),
                        Err(cause) if last_seen.elapsed() > DESERTION => self.context.stop(unavailable(cause.to_string())),
                        Err(_) => crews.clear(),
                    }
                    next_call = Instant::now() + ROLL_CALL;
                }
            }
        }
    }

    fn traffic<I>(
        &self,
        models: &[String],
        fresh: I,
        waiting: u64,
    ) -> Result<StageState<'a, I>, Stop> {
        let (store, run) = (self.store, self.run);
        let model_config = Vec::from_iter(
            self.distributed
                .model_config
                .iter()
                .filter(|model_config| models.contains(&model_config.name)),
        );
        let limit = store
            .find(run)?
            .max_cost
            .filter(|_| model_config.iter().any(|model_config| model_config.price.is_some()));
        let spent = Money::of_dollars(store.charged(run)?);
        Ok(StageState {
            job: random_name()?,
            model_config,
            fresh,
            returned: VecDeque::new(),
            waiting,
            out: Vec::new(),
            lease_budget: limit.map(|limit| LeaseBudget::new(Money::of_dollars(limit) - spent)),
            measured: None,
            probation_ends: Instant::now() + PROBATION,
        })
    }

    /// `None` if there is no room, no rate, no money or no item for one now.
    fn next_chunk<T: serde::Serialize>(
        &self,
        traffic: &mut StageState<'_, impl Iterator<Item = Set<T>>>,
        crews: &[WorkerGroup],
    ) -> Result<Option<Chunk>, Stop> {
        let slots: usize = crews.iter().map(|worker_group| worker_group.slots).sum();
        let taken = |worker_group: &WorkerGroup| {
            traffic.out.iter().filter(|(queue, _)| *queue == worker_group.queue).count()
        };
        let worker_group = crews
            .iter()
            .filter(|worker_group| taken(worker_group) < worker_group.slots)
            .min_by_key(|worker_group| 1000 * taken(worker_group) / worker_group.slots);
        let is_limited = traffic
            .model_config
            .iter()
            .any(|model_config| Share::of(model_config.limits, 1).is_some());
        let rate_out: f64 = traffic.out.iter().map(|&(_, parts)| 1.0 / parts as f64).sum();
        let has_rate = !is_limited || rate_out + 1.0 / slots as f64 <= 1.0 + 1e-9;
        let is_proven = traffic.measured.is_some() || Instant::now() >= traffic.probation_ends;
        let Some(worker_group) =
            worker_group.filter(|_| has_rate && (is_proven || traffic.out.is_empty()))
        else {
            return Ok(None);
        };

        let desks = worker_group.desks.div_ceil(worker_group.slots);
        let wanted = traffic.measured.map_or(1, |(items, seconds)| {
            let by_time = CHUNK_SECONDS.max(slots as f64 / CHUNKS_A_SECOND) / seconds;
            // The last chunks are smaller, so that all workers finish together.
            let by_rest =
                (traffic.waiting as usize / slots).max((LAST_CHUNK_SECONDS / seconds) as usize);
            (by_time as usize).min(4 * items).min(by_rest).max(desks.min(by_rest.saturating_add(1)))
        });
        let (mut sets, mut items, mut bytes) = (Vec::new(), 0, 0);
        while items < wanted && bytes < MAX_CHUNK_BYTES.min(MAX_OUT_BYTES / slots) {
            let written = |set: Set<T>| set.try_map(|task| serde_json::value::to_raw_value(&task));
            let next = traffic
                .returned
                .pop_front()
                .map(Ok)
                .or_else(|| Some(written(traffic.fresh.next()?).map(|set| (set, 0))));
            let Some((set, losses)) = next.transpose().map_err(StoreError::Unwritable)? else {
                traffic.waiting = items as u64;
                break;
            };
            items += set.items.len();
            bytes += set.items.iter().map(|(_, item)| item.task.get().len()).sum::<usize>();
            sets.push((set, losses));
        }
        if sets.is_empty() {
            return Ok(None);
        }
        let lease = match traffic
            .lease_budget
            .as_mut()
            .map(|lease_budget| lease_budget.lease(items, 2 * desks, traffic.out.is_empty()))
        {
            Some(None) => {
                sets.into_iter().rev().for_each(|set| traffic.returned.push_front(set));
                return Ok(None);
            }
            lease => lease.flatten(),
        };
        traffic.waiting = traffic.waiting.saturating_sub(items as u64);
        traffic.out.push((worker_group.queue.clone(), slots));
        let chunk_ref = ChunkRef {
            run: self.run.to_owned(),
            chunk: random_name()?,
            queue: worker_group.queue.clone(),
            spends: lease.is_some_and(|lease| lease.amount > Money::ZERO),
        };
        Ok(Some(Chunk { chunk_ref, sets, lease, parts: slots }))
    }

    async fn order<I>(
        &self,
        traffic: &StageState<'_, I>,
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
        let conditions = |model_config: &&ModelConfig| ModelLimits {
            name: model_config.name.clone(),
            preset: model_config.preset.clone(),
            helping_preset: model_config.helping_preset.clone(),
            price: model_config.price,
            retries: model_config.retries,
            share: Share::of(model_config.limits, chunk.parts),
        };
        let order = ChunkRequest {
            version: CHUNK_VERSION,
            kind: kind.to_owned(),
            job: traffic.job.clone(),
            stage,
            measures,
            models: traffic.model_config.iter().map(conditions).collect(),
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
            chunk_outcome = self.distributed.queue.wait(chunk_ref) => chunk_outcome,
            never = recall => never,
        }
    }

    /// The inner error is why the chunk was lost.
    async fn store(
        &self,
        chunk_ref: &ChunkRef,
        chunk_outcome: ChunkOutcome,
    ) -> Result<Result<ChunkResponse, ClusterError>, Stop> {
        let Self { store, approver, .. } = *self;
        let results = match chunk_outcome {
            ChunkOutcome::Returned(chunk_result) => {
                for picture in &chunk_result.pictures {
                    store.image_store().keep(picture).map_err(|error| {
                        unavailable(format!("a picture cannot be stored: {error}. Free some space"))
                    })?;
                }
                unpacked(&chunk_result.results)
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
            approver
                .hear(&format!("a chunk is lost, because {cause}. Its items go out again{money}"));
        }
        self.distributed.queue.discard_chunk(chunk_ref);
        Ok(results)
    }

    async fn receive<I>(
        &self,
        traffic: &mut StageState<'_, I>,
        chunk: Chunk,
        chunk_outcome: ChunkOutcome,
    ) -> Result<(), Stop> {
        let Chunk { chunk_ref, mut sets, lease, parts } = chunk;
        let place =
            traffic.out.iter().position(|(queue, own)| (queue, *own) == (&chunk_ref.queue, parts));
        place.map(|place| traffic.out.swap_remove(place));
        match self.store(&chunk_ref, chunk_outcome).await? {
            Ok(results) => {
                let done = HashSet::<u32>::from_iter(
                    results.records.iter().map(|record| record.position()),
                );
                sets.retain(|(set, _)| {
                    set.items.iter().any(|(_, item)| !done.contains(&item.position))
                });
                self.observer.items_stored(done.len() as u64);
                if !done.is_empty() {
                    traffic.measured = Some((done.len(), results.seconds / done.len() as f64));
                }
                if let Some((lease_budget, lease)) = traffic.lease_budget.as_mut().zip(lease) {
                    lease_budget.take_back(lease, &results);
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
        traffic.waiting += sets.iter().map(|(set, _)| set.items.len() as u64).sum::<u64>();
        sets.into_iter().rev().for_each(|set| traffic.returned.push_front(set));
        Ok(())
    }
}

fn random_name() -> Result<String, Stop> {
    crate::secret()
        .map_err(|error| unavailable(format!("the system gives no random numbers: {error}")))
}
