//! A run's work queue: finds the workers that suit it, and starts and follows a workflow for each chunk.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use async_trait::async_trait;
use temporalio_client::errors::{WorkflowGetResultError, WorkflowStartError};
use temporalio_client::tonic::Code;
use temporalio_client::{Client, WorkflowHandle, WorkflowStartOptions};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};
use viva_run::{ChunkOutcome, ClusterError, WorkQueue, WorkerGroup};
use viva_store::ChunkRef;

use crate::connection::ClusterConnection;
use crate::heartbeat;
use crate::heartbeat::Liveness;
use crate::object_store::{ChunkObject, root_cause, unwrapped};
use crate::worker_info::{Offer, SLOTS, WorkerInfo, own_version};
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
    link: ClusterConnection,
    presence: watch::Receiver<Liveness>,
    /// The identity of each of the run's models.
    agreed: BTreeMap<String, String>,
    /// Queues that the server is known to have workers for.
    polled: RefCell<HashSet<String>>,
}

impl Submitter {
    pub async fn new(link: ClusterConnection) -> Result<Self, ClusterError> {
        Ok(Self {
            presence: heartbeat::watch(&link).await?,
            link,
            agreed: BTreeMap::new(),
            polled: RefCell::default(),
        })
    }

    /// What the workers have under this name. Any that comes later with something else is not used.
    pub fn agree_on(&mut self, model: &str) -> Result<Offer, ClusterError> {
        let workers = self.suitable(&[model.to_owned()], None)?;
        let offers = Vec::from_iter(
            workers.iter().filter_map(|info| Some((&info.name, info.models.get(model)?))),
        );
        let (first, offer) = offers[0];
        if let Some((other, _)) = offers.iter().find(|(_, other)| other.identity != offer.identity)
        {
            return Err(format!(
                "workers {first} and {other} have different models or settings under this name. \
                 Stop one of them, or give the two different aliases"
            )
            .into());
        }
        self.agreed.insert(model.to_owned(), offer.identity.clone());
        Ok(offer.clone())
    }

    /// Never empty.
    fn suitable(
        &self,
        models: &[String],
        device: Option<&str>,
    ) -> Result<Vec<WorkerInfo>, ClusterError> {
        let (presence, version) = (self.presence.borrow(), own_version());
        let infos = presence.workers.iter().map(|worker| &worker.1);
        let has = |info: &WorkerInfo, name: &String| {
            let agreed = self.agreed.get(name);
            info.models
                .get(name)
                .is_some_and(|offer| agreed.is_none_or(|agreed| *agreed == offer.identity))
        };
        let suits = |info: &&WorkerInfo| {
            info.version == version
                && models.iter().all(|name| has(info, name))
                && device.is_none_or(|device| info.devices.contains(device))
        };
        let suitable = Vec::from_iter(infos.clone().filter(suits).cloned());
        if !suitable.is_empty() {
            return Ok(suitable);
        }

        let ClusterConnection { address, objects, .. } = &self.link;
        let flags = models
            .iter()
            .map(|name| format!(" --model {name}"))
            .chain(device.map(|device| format!(" --device {device}")));
        let start = format!("`viva worker --cluster {address}{}`", String::from_iter(flags));
        let describe = |info: &WorkerInfo| match info.version == version {
            true => format!("{} has {}", info.name, info.describe()),
            false => format!(
                "{} is of an incompatible version, {}, and this is {version}",
                info.name, info.version
            ),
        };
        let others = Vec::from_iter(infos.take(NAMED_WORKERS).map(describe));
        Err(if others.is_empty() {
            format!(
                "no worker is running. Start one with {start}, and the same --cluster-store as here: {}",
                objects.place
            ).into()
        } else {
            format!("no worker suits: {}. Start one with {start}", others.join("; ")).into()
        })
    }

    /// A worker that shares the object store may still be talking to another server.
    async fn check_polled(&self, queue: &str) -> Result<(), ClusterError> {
        let started = Instant::now();
        while !self.polled.borrow().contains(queue) && self.link.is_unpolled(queue).await {
            if started.elapsed() > FIRST_POLL {
                let ClusterConnection { address, objects, .. } = &self.link;
                return Err(format!(
                    "the workers that use {} are unknown to {address}. Give them the same --cluster",
                    objects.place
                ).into());
            }
            sleep(PAUSE / 5).await;
        }
        self.polled.borrow_mut().insert(queue.to_owned());
        Ok(())
    }

    fn handle(&self, chunk_ref: &ChunkRef) -> WorkflowHandle<Client, VivaChunk> {
        self.link.client.get_workflow_handle(workflow_id(chunk_ref))
    }

    /// An error is why the workflow failed.
    async fn end_of(&self, chunk_ref: &ChunkRef) -> Result<(), ClusterError> {
        loop {
            match self.handle(chunk_ref).get_result(Default::default()).await {
                Err(WorkflowGetResultError::Rpc(_)) => sleep(PAUSE).await,
                Err(WorkflowGetResultError::Failed(failure)) => {
                    return Err(root_cause(&failure).into());
                }
                _ => return Ok(()),
            }
        }
    }

    /// Ends a workflow that no worker is left to end.
    async fn wait_for_no_workers(&self, chunk_ref: &ChunkRef) -> Result<(), ClusterError> {
        let mut last_seen = Instant::now();
        while last_seen.elapsed() < DESERTED {
            sleep(PAUSE).await;
            if self.presence.borrow().workers.iter().any(|worker| worker.0 == chunk_ref.queue) {
                last_seen = Instant::now();
            }
        }
        while self.handle(chunk_ref).terminate(Default::default()).await.is_err() {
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

    async fn start(&self, chunk_ref: &ChunkRef) -> Result<(), ClusterError> {
        loop {
            let options =
                WorkflowStartOptions::new(&chunk_ref.queue, workflow_id(chunk_ref)).build();
            match self.link.client.start_workflow(VivaChunk::run, chunk_ref.clone(), options).await
            {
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
                    )
                    .into());
                }
            }
        }
    }
}

fn workflow_id(ChunkRef { run, chunk, .. }: &ChunkRef) -> String {
    format!("viva-{run}-{chunk}")
}

#[async_trait(?Send)]
impl WorkQueue for Submitter {
    async fn publish(&self, run: &str, plan: Vec<u8>) -> Result<(), ClusterError> {
        self.link.objects.put(&self.link.objects.plan(run), plan).await
    }

    async fn worker_groups(
        &self,
        models: &[String],
        device: Option<&str>,
    ) -> Result<Vec<WorkerGroup>, ClusterError> {
        let mut worker_groups = BTreeMap::new();
        for info in self.suitable(models, device)? {
            let group = worker_groups.entry(info.queue()).or_insert_with_key(|queue| WorkerGroup {
                queue: queue.clone(),
                slots: 0,
                concurrency: 0,
            });
            group.slots += SLOTS;
            group.concurrency = group.concurrency.saturating_add(info.concurrency.max(1));
        }
        for queue in worker_groups.keys() {
            self.check_polled(queue).await?;
        }
        Ok(worker_groups.into_values().collect())
    }

    async fn send(&self, chunk_ref: &ChunkRef, order: Vec<u8>) -> Result<(), ClusterError> {
        self.link
            .objects
            .put(&self.link.objects.object(chunk_ref, ChunkObject::Order), order)
            .await?;
        tokio::select! {
            started = self.start(chunk_ref) => started,
            cause = self.outage() => Err(cause.into()),
        }
    }

    async fn wait(&self, chunk_ref: &ChunkRef) -> Result<ChunkOutcome, ClusterError> {
        let ending = tokio::select! {
            ending = self.end_of(chunk_ref) => ending,
            ending = self.wait_for_no_workers(chunk_ref) => ending,
            cause = self.outage() => return Err(cause.into()),
        };
        // Results count, whatever Temporal has made of their workflow.
        let objects = &self.link.objects;
        if let Some(bytes) = objects.get(&objects.object(chunk_ref, ChunkObject::Return)).await? {
            return Ok(unwrapped(&bytes).map_or_else(
                || ChunkOutcome::Lost("its results are damaged".to_owned()),
                ChunkOutcome::Returned,
            ));
        }
        Ok(match ending {
            Err(cause) => ChunkOutcome::Lost(cause.to_string()),
            Ok(())
                if objects
                    .head(&objects.object(chunk_ref, ChunkObject::Begun))
                    .await?
                    .is_some() =>
            {
                ChunkOutcome::Lost("its worker has gone".to_owned())
            }
            Ok(()) => ChunkOutcome::Untouched,
        })
    }

    async fn recall(&self, chunk_ref: &ChunkRef) {
        while !matches!(
            timeout(10 * PAUSE, self.handle(chunk_ref).cancel(Default::default())).await,
            Ok(Ok(()))
        ) {
            sleep(PAUSE).await;
        }
    }

    fn discard_chunk(&self, chunk_ref: &ChunkRef) {
        let objects = self.link.objects.clone();
        let paths = [ChunkObject::Order, ChunkObject::Begun, ChunkObject::Return]
            .map(|object| objects.object(chunk_ref, object));
        tokio::spawn(async move {
            for path in paths {
                objects.remove(&path).await;
            }
        });
    }

    async fn discard_run(&self, run: &str) {
        let objects = &self.link.objects;
        for meta in objects.list(&objects.path(&["runs", run])).await.unwrap_or_default() {
            objects.remove(&meta.location).await;
        }
    }
}
