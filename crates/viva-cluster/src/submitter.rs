//! A run's courier: finds the workers that suit it, and starts and follows a workflow for each chunk.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use async_trait::async_trait;
use temporalio_client::errors::{WorkflowGetResultError, WorkflowStartError};
use temporalio_client::tonic::Code;
use temporalio_client::{Client, WorkflowHandle, WorkflowStartOptions};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};
use viva_run::{Courier, Crew, Fate, Ticket};

use crate::card::{Card, Offer, SLOTS, own_version};
use crate::depot::{Paper, unwrapped};
use crate::link::{Link, root_cause};
use crate::presence::{self, Presence};
use crate::workflow::VivaChunk;

/// A run outlasts a server that is away for so long.
const OUTAGE: Duration = Duration::from_secs(120);
/// A chunk is taken back once its queue has had no worker for so long.
const DESERTED: Duration = Duration::from_secs(4);
/// How long a live worker may take to be known to the server.
const FIRST_POLL: Duration = Duration::from_secs(12);
const PAUSE: Duration = Duration::from_millis(500);
const NAMED_WORKERS: usize = 5;

pub struct Submitter {
    link: Link,
    presence: watch::Receiver<Presence>,
    /// The identity of each of the run's models.
    agreed: BTreeMap<String, String>,
    /// Queues that the server is known to have workers for.
    polled: RefCell<HashSet<String>>,
}

impl Submitter {
    pub async fn new(link: Link) -> Result<Self, String> {
        Ok(Self {
            presence: presence::watch(&link).await?,
            link,
            agreed: BTreeMap::new(),
            polled: RefCell::default(),
        })
    }

    /// What the workers have under this name. Any that comes later with something else is not used.
    pub fn agree_on(&mut self, model: &str) -> Result<Offer, String> {
        let workers = self.suitable(&[model.to_owned()], None)?;
        let offers = Vec::from_iter(
            workers.iter().filter_map(|card| Some((&card.name, card.models.get(model)?))),
        );
        let (first, offer) = offers[0];
        if let Some((other, _)) = offers.iter().find(|(_, other)| other.identity != offer.identity)
        {
            return Err(format!(
                "workers {first} and {other} have different models or settings under this name. \
                 Stop one of them, or give the two different aliases"
            ));
        }
        self.agreed.insert(model.to_owned(), offer.identity.clone());
        Ok(offer.clone())
    }

    /// Never empty.
    fn suitable(&self, models: &[String], device: Option<&str>) -> Result<Vec<Card>, String> {
        let (presence, version) = (self.presence.borrow(), own_version());
        let cards = presence.workers.iter().map(|worker| &worker.1);
        let has = |card: &Card, name: &String| {
            let agreed = self.agreed.get(name);
            card.models
                .get(name)
                .is_some_and(|offer| agreed.is_none_or(|agreed| *agreed == offer.identity))
        };
        let suits = |card: &&Card| {
            card.version == version
                && models.iter().all(|name| has(card, name))
                && device.is_none_or(|device| card.devices.contains(device))
        };
        let suitable = Vec::from_iter(cards.clone().filter(suits).cloned());
        if !suitable.is_empty() {
            return Ok(suitable);
        }

        let Link { address, depot, .. } = &self.link;
        let flags = models
            .iter()
            .map(|name| format!(" --model {name}"))
            .chain(device.map(|device| format!(" --device {device}")));
        let start = format!("`viva worker --cluster {address}{}`", String::from_iter(flags));
        let describe = |card: &Card| match card.version == version {
            true => format!("{} has {}", card.name, card.describe()),
            false => format!(
                "{} is of an incompatible version, {}, and this is {version}",
                card.name, card.version
            ),
        };
        let others = Vec::from_iter(cards.take(NAMED_WORKERS).map(describe));
        Err(if others.is_empty() {
            format!(
                "no worker is running. Start one with {start}, and the same --cluster-store as here: {}",
                depot.place
            )
        } else {
            format!("no worker suits: {}. Start one with {start}", others.join("; "))
        })
    }

    /// A worker that shares the object store may still be talking to another server.
    async fn check_polled(&self, queue: &str) -> Result<(), String> {
        let started = Instant::now();
        while !self.polled.borrow().contains(queue) && self.link.is_unpolled(queue).await {
            if started.elapsed() > FIRST_POLL {
                let Link { address, depot, .. } = &self.link;
                return Err(format!(
                    "the workers that use {} are unknown to {address}. Give them the same --cluster",
                    depot.place
                ));
            }
            sleep(PAUSE / 5).await;
        }
        self.polled.borrow_mut().insert(queue.to_owned());
        Ok(())
    }

    fn handle(&self, ticket: &Ticket) -> WorkflowHandle<Client, VivaChunk> {
        self.link.client.get_workflow_handle(workflow_id(ticket))
    }

    /// An error is why the workflow failed.
    async fn end_of(&self, ticket: &Ticket) -> Result<(), String> {
        loop {
            match self.handle(ticket).get_result(Default::default()).await {
                Err(WorkflowGetResultError::Rpc(_)) => sleep(PAUSE).await,
                Err(WorkflowGetResultError::Failed(failure)) => return Err(root_cause(&failure)),
                _ => return Ok(()),
            }
        }
    }

    /// Ends a workflow that no worker is left to end.
    async fn desertion(&self, ticket: &Ticket) -> Result<(), String> {
        let mut last_seen = Instant::now();
        while last_seen.elapsed() < DESERTED {
            sleep(PAUSE).await;
            if self.presence.borrow().workers.iter().any(|worker| worker.0 == ticket.queue) {
                last_seen = Instant::now();
            }
        }
        while self.handle(ticket).terminate(Default::default()).await.is_err() {
            sleep(PAUSE).await;
        }
        Ok(())
    }

    async fn outage(&self) -> String {
        while self.presence.borrow().server_seen.elapsed() < OUTAGE {
            sleep(PAUSE).await;
        }
        format!(
            "the Temporal server at {} has not answered for {} s. Start it again",
            self.link.address,
            OUTAGE.as_secs()
        )
    }

    async fn start(&self, ticket: &Ticket) -> Result<(), String> {
        loop {
            let options = WorkflowStartOptions::new(&ticket.queue, workflow_id(ticket)).build();
            match self.link.client.start_workflow(VivaChunk::run, ticket.clone(), options).await {
                Ok(_) | Err(WorkflowStartError::AlreadyStarted { .. }) => return Ok(()),
                Err(WorkflowStartError::Rpc(status))
                    if !matches!(
                        status.code(),
                        Code::PermissionDenied
                            | Code::Unauthenticated
                            | Code::InvalidArgument
                            | Code::NotFound
                    ) =>
                {
                    sleep(PAUSE).await;
                }
                Err(error) => {
                    return Err(format!(
                        "{} refuses a workflow: {}. Check the account's rights",
                        self.link.address,
                        root_cause(&error)
                    ));
                }
            }
        }
    }
}

fn workflow_id(Ticket { run, chunk, .. }: &Ticket) -> String {
    format!("viva-{run}-{chunk}")
}

#[async_trait(?Send)]
impl Courier for Submitter {
    async fn publish(&self, run: &str, plan: Vec<u8>) -> Result<(), String> {
        self.link.depot.put(&self.link.depot.plan(run), plan).await
    }

    async fn crews(&self, models: &[String], device: Option<&str>) -> Result<Vec<Crew>, String> {
        let mut crews = BTreeMap::new();
        for card in self.suitable(models, device)? {
            let crew = crews.entry(card.queue()).or_insert_with_key(|queue| Crew {
                queue: queue.clone(),
                slots: 0,
                desks: 0,
            });
            crew.slots += SLOTS;
            crew.desks = crew.desks.saturating_add(card.concurrency.max(1));
        }
        for queue in crews.keys() {
            self.check_polled(queue).await?;
        }
        Ok(crews.into_values().collect())
    }

    async fn send(&self, ticket: &Ticket, order: Vec<u8>) -> Result<(), String> {
        self.link.depot.put(&self.link.depot.paper(ticket, Paper::Order), order).await?;
        tokio::select! {
            started = self.start(ticket) => started,
            cause = self.outage() => Err(cause),
        }
    }

    async fn wait(&self, ticket: &Ticket) -> Result<Fate, String> {
        let ending = tokio::select! {
            ending = self.end_of(ticket) => ending,
            ending = self.desertion(ticket) => ending,
            cause = self.outage() => return Err(cause),
        };
        // Results count, whatever Temporal has made of their workflow.
        let depot = &self.link.depot;
        if let Some(bytes) = depot.get(&depot.paper(ticket, Paper::Return)).await? {
            return Ok(unwrapped(&bytes)
                .map_or_else(|| Fate::Lost("its results are damaged".to_owned()), Fate::Returned));
        }
        Ok(match ending {
            Err(cause) => Fate::Lost(cause),
            Ok(()) if depot.head(&depot.paper(ticket, Paper::Begun)).await?.is_some() => {
                Fate::Lost("its worker has gone".to_owned())
            }
            Ok(()) => Fate::Untouched,
        })
    }

    async fn recall(&self, ticket: &Ticket) {
        while !matches!(
            timeout(10 * PAUSE, self.handle(ticket).cancel(Default::default())).await,
            Ok(Ok(()))
        ) {
            sleep(PAUSE).await;
        }
    }

    fn discard_chunk(&self, ticket: &Ticket) {
        let depot = self.link.depot.clone();
        let paths =
            [Paper::Order, Paper::Begun, Paper::Return].map(|paper| depot.paper(ticket, paper));
        tokio::spawn(async move {
            for path in paths {
                depot.remove(&path).await;
            }
        });
    }

    async fn discard_run(&self, run: &str) {
        let depot = &self.link.depot;
        for meta in depot.list(&depot.path(&["runs", run])).await.unwrap_or_default() {
            depot.remove(&meta.location).await;
        }
    }
}
