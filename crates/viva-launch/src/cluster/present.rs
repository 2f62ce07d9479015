//! The submitter's end of a cluster.

use viva_cluster::{ClusterConnection, Submitter};
use viva_run::{ClusterError, WorkQueue};

use super::ClusterArgs;
use crate::executor::Executor;
use crate::failure::{Failure, Outcome};
use crate::models::WorkerModel;

pub struct Cluster(Submitter);

impl ClusterArgs {
    pub fn connect(&self, executor: &Executor) -> Outcome<ClusterConnection> {
        let usual =
            || dirs::cache_dir().map(|cache| cache.join("viva/cluster").display().to_string());
        let objects = self.objects.clone().filter(|objects| !objects.is_empty()).or_else(usual);
        let objects = objects.ok_or_else(|| {
            Failure::refused("there is no folder for caches. Give --cluster-store")
        })?;
        let address = self.address.as_deref().unwrap_or_default();
        executor.block_on(ClusterConnection::open(address, &objects)).map_err(Failure::refused)
    }
}

impl Cluster {
    pub fn join(args: &ClusterArgs, executor: &Executor) -> Outcome<Self> {
        executor
            .block_on(Submitter::new(args.connect(executor)?))
            .map(Self)
            .map_err(Failure::refused)
    }

    /// The model that the workers offer under this name.
    pub fn find(&mut self, name: &str) -> Result<WorkerModel, ClusterError> {
        Ok(serde_json::from_value(self.0.agree_on(name)?.record)
            .map_err(|error| format!("a worker's description of it cannot be read: {error}. Run the same version of Viva everywhere"))?)
    }

    pub fn queue(&self) -> &dyn WorkQueue {
        &self.0
    }
}
