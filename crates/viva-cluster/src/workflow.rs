//! A chunk's workflow: one activity, so a history has a dozen events at any size of run.

use std::sync::Arc;
use std::time::Duration;

use temporalio_common::RetryPolicy;
use temporalio_macros::{activities, workflow, workflow_methods};
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use temporalio_sdk::{
    ActivityCancellationType, ActivityOptions, ApplicationFailure, WorkflowContext, WorkflowResult,
};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;
use viva_run::{ChunkResult, ClusterError};
use viva_store::ChunkRef;

use crate::object_store::{ChunkObject, ObjectStore, wrapped};

/// A recall reaches a worker in the answer to a heartbeat.
pub(crate) const HEARTBEAT: Duration = Duration::from_millis(500);
/// A worker that is silent for so long is dead.
const SILENCE: Duration = Duration::from_secs(10);
const LONGEST_CHUNK: Duration = Duration::from_secs(7 * 86_400);
const ATTEMPTS: u32 = 3;

#[workflow]
#[derive(Default)]
pub struct VivaChunk;

#[workflow_methods]
impl VivaChunk {
    #[run]
    pub async fn run(
        context: &mut WorkflowContext<Self>,
        chunk_ref: ChunkRef,
    ) -> WorkflowResult<()> {
        let options = ActivityOptions::with_start_to_close_timeout(LONGEST_CHUNK)
            .heartbeat_timeout(SILENCE)
            .retry_policy(RetryPolicy::builder().maximum_attempts(ATTEMPTS).build())
            .cancellation_type(ActivityCancellationType::WaitCancellationCompleted)
            .do_not_eagerly_execute(true)
            .build();
        Ok(context.execute_activity(ChunkActivities::carry_out, chunk_ref, options).await?)
    }
}

/// A chunk, on its way from Temporal's threads to the one that has the models.
pub(crate) struct Delivery {
    pub run: String,
    pub order: Vec<u8>,
    pub stopping: CancellationToken,
    pub reply: oneshot::Sender<std::io::Result<ChunkResult>>,
}

pub struct ChunkActivities {
    pub(crate) objects: ObjectStore,
    pub(crate) deliveries: mpsc::UnboundedSender<Delivery>,
    /// Cancelled when the worker is to leave.
    pub(crate) leaving: CancellationToken,
}

#[activities]
impl ChunkActivities {
    #[activity]
    pub async fn carry_out(
        self: Arc<Self>,
        context: ActivityContext,
        chunk_ref: ChunkRef,
    ) -> Result<(), ActivityError> {
        let stopping = self.leaving.child_token();
        let _stops_if_dropped = stopping.clone().drop_guard();
        let beating = async {
            loop {
                let _ = context.record_heartbeat(()).await;
                if context.is_cancelled() {
                    stopping.cancel();
                }
                tokio::time::sleep(HEARTBEAT / 2).await;
            }
        };
        tokio::select! {
            outcome = self.deliver(&chunk_ref, stopping.clone()) => outcome.map_err(ActivityError::application),
            never = beating => never,
        }
    }
}

impl ChunkActivities {
    async fn deliver(
        &self,
        chunk_ref: &ChunkRef,
        stopping: CancellationToken,
    ) -> Result<(), ApplicationFailure> {
        let objects = &self.objects;
        let transient = |cause: ClusterError| ApplicationFailure::new(cause);
        let path = |object| objects.object(chunk_ref, object);
        if objects.head(&path(ChunkObject::Return)).await.map_err(transient)?.is_some() {
            return Ok(());
        }
        let order = objects.get(&path(ChunkObject::Order)).await.map_err(transient)?;
        let order = order
            .ok_or_else(|| transient(format!("its items are not in {}", objects.place).into()))?;
        if chunk_ref.spends {
            if objects.head(&path(ChunkObject::Begun)).await.map_err(transient)?.is_some() {
                return Err(ApplicationFailure::non_retryable("its worker has gone"));
            }
            objects.put(&path(ChunkObject::Begun), Vec::new()).await.map_err(transient)?;
        }
        let (reply, result) = oneshot::channel();
        let _ =
            self.deliveries.send(Delivery { run: chunk_ref.run.clone(), order, stopping, reply });
        let result =
            result.await.map_err(ApplicationFailure::new)?.map_err(ApplicationFailure::new)?;
        objects.put(&path(ChunkObject::Return), wrapped(&result)).await.map_err(transient)
    }
}
