//! The submitter: cuts a stage into chunks, keeps every worker supplied, and stores what returns.
//! Which worker gets a chunk, and what happens when one dies, is left to the courier.

use std::collections::{HashSet, VecDeque};
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::time::Instant;
use viva_model::ModelError;

use super::leases::Purse;
use super::order::{Conditions, Halt, Lease, Order, RawSet, Return, packed, unpacked};
use super::{Abroad, CHUNK_VERSION, Crew, Fate, Ticket};
use crate::calls::{Money, PROBATION, Share, Shift, Terms};
use crate::evaluation::Evaluation;
use crate::runner::{Runner, Stop};
use crate::sitting::Set;
use crate::store::StoreError;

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
    pub runner: &'a Runner<'a>,
    pub abroad: Abroad<'a>,
    pub shift: &'a Shift,
}

/// A chunk that is out.
struct Chunk {
    ticket: Ticket,
    /// Each with how often it has been lost.
    sets: Vec<(RawSet, u32)>,
    lease: Option<Lease>,
    /// It has one of so many parts of each limit on rate.
    parts: usize,
}

/// One stage in progress.
struct Traffic<'a, I> {
    job: String,
    terms: Vec<&'a Terms>,
    fresh: I,
    returned: VecDeque<(RawSet, u32)>,
    /// Items that have no record and are in no chunk.
    waiting: u64,
    /// The queue and the parts of each chunk that is out.
    out: Vec<(String, usize)>,
    purse: Option<Purse>,
    /// Of the latest chunk to finish, and how long each of them took.
    measured: Option<(usize, f64)>,
    /// Until then, or until a chunk finishes, one goes alone: a wrong key is refused once.
    probation_ends: Instant,
}

fn unavailable(cause: String) -> Stop {
    ModelError::Unavailable(cause).into()
}

impl<'a> Dispatcher<'a> {
    /// Publishes the run, and stores what became of the chunks of an earlier process.
    pub async fn begin(&self) -> Result<(), Stop> {
        let (store, run) = (self.runner.store, self.runner.claim.run());
        self.abroad.courier.publish(run, store.plan_bytes(run)?).await.map_err(unavailable)?;
        let wait = async |ticket: Ticket| (self.wait(&ticket).await, ticket);
        let mut earlier =
            FuturesUnordered::from_iter(store.open_chunks(run)?.into_iter().map(wait));
        while let Some((fate, ticket)) = earlier.next().await {
            self.store(&ticket, fate.map_err(unavailable)?).await?.ok();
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
        let (courier, device) = (self.abroad.courier, evaluation.needs().device);
        let roll_call = async || courier.crews(models, device.as_deref()).await;
        let mut crews = roll_call().await.map_err(ModelError::Misconfigured)?;
        let mut traffic = self.traffic(models, sets, waiting)?;
        let (mut active, mut last_seen) = (FuturesUnordered::new(), Instant::now());
        let mut next_call = last_seen + ROLL_CALL;
        loop {
            while !self.shift.stopping.is_cancelled()
                && let Some(chunk) = self.next_chunk(&mut traffic, &crews)?
            {
                let order = self.order(&traffic, &chunk, (E::KIND, stage, measures))?;
                let lease = chunk.lease.map_or(Money::ZERO, |lease| lease.amount);
                self.runner.store.open_chunk(&chunk.ticket, lease)?;
                active.push(async move {
                    let sent = courier.send(&chunk.ticket, order).await;
                    (
                        if let Err(cause) = sent {
                            Err(cause)
                        } else {
                            self.wait(&chunk.ticket).await
                        },
                        chunk,
                    )
                });
            }
            if active.is_empty() && (traffic.waiting == 0 || self.shift.stopping.is_cancelled()) {
                return Ok(());
            }
            tokio::select! {
                Some((fate, chunk)) = active.next() => {
                    self.receive(&mut traffic, chunk, fate.map_err(unavailable)?).await?;
                }
                () = tokio::time::sleep_until(next_call) => {
                    match roll_call().await {
                        Ok(present) => (crews, last_seen) = (present, Instant::now()),
                        Err(cause) if last_seen.elapsed() > DESERTION => self.shift.stop(unavailable(cause)),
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
    ) -> Result<Traffic<'a, I>, Stop> {
        let (store, run) = (self.runner.store, self.runner.claim.run());
        let terms =
            Vec::from_iter(self.abroad.terms.iter().filter(|terms| models.contains(&terms.name)));
        let limit =
            store.find(run)?.max_cost.filter(|_| terms.iter().any(|terms| terms.price.is_some()));
        let spent = Money::of_dollars(store.charged(run)?);
        Ok(Traffic {
            job: random_name()?,
            terms,
            fresh,
            returned: VecDeque::new(),
            waiting,
            out: Vec::new(),
            purse: limit.map(|limit| Purse::new(Money::of_dollars(limit) - spent)),
            measured: None,
            probation_ends: Instant::now() + PROBATION,
        })
    }

    /// `None` if there is no room, no rate, no money or no item for one now.
    fn next_chunk<T: serde::Serialize>(
        &self,
        traffic: &mut Traffic<'_, impl Iterator<Item = Set<T>>>,
        crews: &[Crew],
    ) -> Result<Option<Chunk>, Stop> {
        let slots: usize = crews.iter().map(|crew| crew.slots).sum();
        let taken =
            |crew: &Crew| traffic.out.iter().filter(|(queue, _)| *queue == crew.queue).count();
        let crew = crews
            .iter()
            .filter(|crew| taken(crew) < crew.slots)
            .min_by_key(|crew| 1000 * taken(crew) / crew.slots);
        let is_limited = traffic.terms.iter().any(|terms| Share::of(terms.limits, 1).is_some());
        let rate_out: f64 = traffic.out.iter().map(|&(_, parts)| 1.0 / parts as f64).sum();
        let has_rate = !is_limited || rate_out + 1.0 / slots as f64 <= 1.0 + 1e-9;
        let is_proven = traffic.measured.is_some() || Instant::now() >= traffic.probation_ends;
        let Some(crew) = crew.filter(|_| has_rate && (is_proven || traffic.out.is_empty())) else {
            return Ok(None);
        };

        let desks = crew.desks.div_ceil(crew.slots);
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
            .purse
            .as_mut()
            .map(|purse| purse.lease(items, 2 * desks, traffic.out.is_empty()))
        {
            Some(None) => {
                sets.into_iter().rev().for_each(|set| traffic.returned.push_front(set));
                return Ok(None);
            }
            lease => lease.flatten(),
        };
        traffic.waiting = traffic.waiting.saturating_sub(items as u64);
        traffic.out.push((crew.queue.clone(), slots));
        let ticket = Ticket {
            run: self.runner.claim.run().to_owned(),
            chunk: random_name()?,
            queue: crew.queue.clone(),
            spends: lease.is_some_and(|lease| lease.amount > Money::ZERO),
        };
        Ok(Some(Chunk { ticket, sets, lease, parts: slots }))
    }

    fn order<I>(
        &self,
        traffic: &Traffic<'_, I>,
        chunk: &Chunk,
        (kind, stage, measures): (&str, usize, bool),
    ) -> Result<Vec<u8>, Stop> {
        let sets = Vec::from_iter(chunk.sets.iter().map(|(set, _)| set));
        let mut replies = Vec::new();
        for (turn, _) in sets.iter().flat_map(|set| &set.items) {
            replies.extend(self.runner.store.recollections(&chunk.ticket.run, stage, *turn)?);
        }
        let conditions = |terms: &&Terms| Conditions {
            name: terms.name.clone(),
            preset: terms.preset.clone(),
            helping_preset: terms.helping_preset.clone(),
            price: terms.price,
            retries: terms.retries,
            share: Share::of(terms.limits, chunk.parts),
        };
        let order = Order {
            version: CHUNK_VERSION,
            kind: kind.to_owned(),
            job: traffic.job.clone(),
            stage,
            measures,
            models: traffic.terms.iter().map(conditions).collect(),
            lease: chunk.lease,
            sets,
            replies,
        };
        packed(&order).map_err(|error| unavailable(format!("a chunk cannot be written: {error}")))
    }

    /// If the run stops meanwhile, so does the chunk.
    async fn wait(&self, ticket: &Ticket) -> Result<Fate, String> {
        let recall = async {
            self.shift.stopping.cancelled().await;
            self.abroad.courier.recall(ticket).await;
            std::future::pending().await
        };
        tokio::select! {
            fate = self.abroad.courier.wait(ticket) => fate,
            never = recall => never,
        }
    }

    /// The inner error is why the chunk was lost.
    async fn store(&self, ticket: &Ticket, fate: Fate) -> Result<Result<Return, String>, Stop> {
        let Runner { store, claim, attendant, .. } = *self.runner;
        let results = match fate {
            Fate::Returned(parcel) => {
                for picture in &parcel.pictures {
                    store.album().keep(picture).map_err(|error| {
                        unavailable(format!("a picture cannot be stored: {error}. Free some space"))
                    })?;
                }
                unpacked(&parcel.results)
                    .map_err(|error| format!("its results are damaged: {error}"))
            }
            Fate::Untouched => Ok(Return::default()),
            Fate::Lost(cause) => Err(cause),
        };
        match &results {
            Ok(Return { entries, records, .. }) => {
                store.close_chunk(claim, ticket, entries, records)?
            }
            Err(cause) => {
                store.lose_chunk(ticket)?;
                let money = if ticket.spends {
                    ", and all its lease counts against the limit on cost"
                } else {
                    ""
                };
                attendant.hear(&format!(
                    "a chunk is lost, because {cause}. Its items go out again{money}"
                ));
            }
        }
        self.abroad.courier.discard_chunk(ticket);
        Ok(results)
    }

    async fn receive<I>(
        &self,
        traffic: &mut Traffic<'_, I>,
        chunk: Chunk,
        fate: Fate,
    ) -> Result<(), Stop> {
        let Chunk { ticket, mut sets, lease, parts } = chunk;
        let place =
            traffic.out.iter().position(|(queue, own)| (queue, *own) == (&ticket.queue, parts));
        place.map(|place| traffic.out.swap_remove(place));
        match self.store(&ticket, fate).await? {
            Ok(results) => {
                let done = HashSet::<u32>::from_iter(
                    results.records.iter().map(|record| record.position()),
                );
                sets.retain(|(set, _)| {
                    set.items.iter().any(|(_, item)| !done.contains(&item.position))
                });
                self.runner.observer.items_stored(done.len() as u64);
                if !done.is_empty() {
                    traffic.measured = Some((done.len(), results.seconds / done.len() as f64));
                }
                if let Some((purse, lease)) = traffic.purse.as_mut().zip(lease) {
                    purse.take_back(lease, &results);
                }
                match results.halt {
                    Some(Halt::Misconfigured(cause)) => {
                        self.shift.stop(ModelError::Misconfigured(cause).into())
                    }
                    Some(Halt::Unavailable(cause)) => self.shift.stop(unavailable(cause)),
                    Some(Halt::LeaseSpent) if lease.is_none_or(|lease| lease.is_last) => {
                        self.shift.stop(ModelError::OverBudget.into());
                    }
                    Some(Halt::LeaseSpent | Halt::Withdrawn) | None => {}
                }
            }
            Err(cause) => {
                sets.iter_mut().for_each(|(_, losses)| *losses += 1);
                if sets.iter().any(|(_, losses)| *losses >= MAX_LOSSES) {
                    self.shift.stop(unavailable(format!(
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
