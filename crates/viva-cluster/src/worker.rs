//! A worker: it publishes its `WorkerInfo`, and hands the chunks in its queue to its host.

use futures::StreamExt;
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::{Runtime, WorkerOptions};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use viva_run::{ChunkWorker, ClusterError};

use crate::connection::ClusterConnection;
use crate::heartbeat::BEAT;
use crate::object_store::root_cause;
use crate::worker_info::{SLOTS, WorkerInfo};
use crate::workflow::{ChunkActivities, Delivery, HEARTBEAT, VivaChunk};

pub struct Worker<'a> {
    pub link: ClusterConnection,
    pub info: WorkerInfo,
    pub host: &'a ChunkWorker<'a>,
}

impl Worker<'_> {
    /// Calls `ready` once submitters can see it. After `leave`, it sends no further request, and
    /// ends when it has returned what it has.
    pub async fn serve(
        &self,
        ready: impl FnOnce(),
        leave: impl Future,
    ) -> Result<(), ClusterError> {
        let (objects, leaving) = (&self.link.objects, CancellationToken::new());
        let (deliveries, mut arrivals) = mpsc::unbounded_channel();
        let runtime = Runtime::from_current_tokio(Default::default())
            .map_err(|error| self.failure(&error))?;
        let mut worker = self.temporal_worker(
            &runtime,
            ChunkActivities { objects: objects.clone(), deliveries, leaving: leaving.clone() },
        )?;
        let shut_down = worker.shutdown_handle();

        let id = viva_run::secret().map_err(|error| error.to_string())?;
        let path = objects.path(&["workers", &id]);
        let info = serde_json::to_vec(&self.info).map_err(|error| error.to_string())?;
        objects.put(&path, info.clone()).await?;
        ready();
        let showing = async {
            let beating = async {
                loop {
                    tokio::time::sleep(BEAT).await;
                    // Info that cannot be written goes stale, which is the right thing to say.
                    let _ = objects.put(&path, info.clone()).await;
                }
            };
            tokio::select! {
                _ = leave => {}
                () = beating => {}
            }
            leaving.cancel();
            objects.remove(&path).await;
            shut_down();
            std::future::pending().await
        };
        let tidying = async {
            loop {
                tokio::time::sleep(BEAT).await;
                self.host.tidy().await;
            }
        };
        let hosting = futures::stream::poll_fn(|context| arrivals.poll_recv(context))
            .for_each_concurrent(None, |delivery| self.carry_out(delivery));
        let outcome = tokio::select! {
            outcome = worker.run() => outcome.map_err(|error| self.failure(&error)),
            ((), (), ()) = futures::future::join3(showing, tidying, hosting) => Ok(()),
        };
        objects.remove(&path).await;
        Ok(outcome?)
    }

    async fn carry_out(&self, Delivery { run, order, stopping, reply }: Delivery) {
        let objects = &self.link.objects;
        let plan = async {
            let missing = || format!("the run is not in {}. Resume it", objects.place);
            Ok(objects.get(&objects.plan(&run)).await?.ok_or_else(missing)?)
        };
        let _ = reply.send(self.host.carry_out(&order, plan, stopping).await);
    }

    fn temporal_worker(
        &self,
        runtime: &Runtime,
        activities: ChunkActivities,
    ) -> Result<temporalio_sdk::Worker, ClusterError> {
        let tuner = TunerHolder::builder()
            .activity_task_slot_supplier(FixedSizeSlotSupplier::new(SLOTS))
            .workflow_task_slot_supplier(FixedSizeSlotSupplier::new(4 * SLOTS))
            .local_activity_task_slot_supplier(FixedSizeSlotSupplier::new(1))
            .nexus_task_slot_supplier(FixedSizeSlotSupplier::new(1))
            .build();
        let options = WorkerOptions::new(self.info.queue())
            .client_identity_override(self.info.name.clone())
            .tuner(tuner)
            // A workflow that no worker keeps never waits for one that has died.
            .max_cached_workflows(0)
            .max_heartbeat_throttle_interval(HEARTBEAT)
            .register_activities(activities)
            .register_workflow::<VivaChunk>()
            .map_err(|error| self.failure(&error))?;
        Ok(temporalio_sdk::Worker::new(runtime, self.link.client.clone(), options.build())
            .map_err(|error| self.failure(&error))?)
    }

    fn failure(&self, error: &(dyn std::error::Error + 'static)) -> String {
        format!(
            "Temporal at {} fails: {}. Check the server, and start the worker again",
            self.link.address,
            root_cause(error)
        )
    }
}
