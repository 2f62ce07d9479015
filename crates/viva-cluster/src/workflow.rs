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
use viva_run::{Parcel, Ticket};

use crate::depot::{Depot, Paper, wrapped};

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
    pub async fn run(context: &mut WorkflowContext<Self>, ticket: Ticket) -> WorkflowResult<()> {
        let options = ActivityOptions::with_start_to_close_timeout(LONGEST_CHUNK)
            .heartbeat_timeout(SILENCE)
            .retry_policy(RetryPolicy::builder().maximum_attempts(ATTEMPTS).build())
            .cancellation_type(ActivityCancellationType::WaitCancellationCompleted)
            .do_not_eagerly_execute(true)
            .build();
        Ok(context.execute_activity(Porter::carry_out, ticket, options).await?)
    }
}

/// A chunk, on its way from Temporal's threads to the one that has the models.
pub(crate) struct Delivery {
    pub run: String,
    pub order: Vec<u8>,
    pub stopping: CancellationToken,
    pub reply: oneshot::Sender<std::io::Result<Parcel>>,
}

pub struct Porter {
    pub(crate) depot: Depot,
    pub(crate) deliveries: mpsc::UnboundedSender<Delivery>,
    /// Cancelled when the worker is to leave.
    pub(crate) leaving: CancellationToken,
}

#[activities]
impl Porter {
    #[activity]
    pub async fn carry_out(
        self: Arc<Self>,
        context: ActivityContext,
        ticket: Ticket,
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
            outcome = self.deliver(&ticket, stopping.clone()) => outcome.map_err(ActivityError::application),
            never = beating => never,
        }
    }
}

impl Porter {
    async fn deliver(
        &self,
        ticket: &Ticket,
        stopping: CancellationToken,
    ) -> Result<(), ApplicationFailure> {
        let (depot, passing) = (&self.depot, |cause: String| ApplicationFailure::new(cause));
        let path = |paper| depot.paper(ticket, paper);
        if depot.head(&path(Paper::Return)).await.map_err(passing)?.is_some() {
            return Ok(());
        }
        let order = depot.get(&path(Paper::Order)).await.map_err(passing)?;
        let order =
            order.ok_or_else(|| passing(format!("its items are not in {}", depot.place)))?;
        if ticket.spends {
            if depot.head(&path(Paper::Begun)).await.map_err(passing)?.is_some() {
                return Err(ApplicationFailure::non_retryable("its worker has gone"));
            }
            depot.put(&path(Paper::Begun), Vec::new()).await.map_err(passing)?;
        }
        let (reply, parcel) = oneshot::channel();
        let _ = self.deliveries.send(Delivery { run: ticket.run.clone(), order, stopping, reply });
        let parcel =
            parcel.await.map_err(ApplicationFailure::new)?.map_err(ApplicationFailure::new)?;
        depot.put(&path(Paper::Return), wrapped(&parcel)).await.map_err(passing)
    }
}
