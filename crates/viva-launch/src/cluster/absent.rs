//! What a build without the cargo feature `cluster` has.

use viva_run::{ClusterError, WorkQueue};

use super::ClusterArgs;
use crate::executor::Executor;
use crate::failure::{Failure, Outcome};
use crate::models::WorkerModel;

pub enum Cluster {}

impl Cluster {
    pub fn join(_: &ClusterArgs, _: &Executor) -> Outcome<Self> {
        Err(Failure::refused(super::NO_CLUSTER))
    }

    pub fn find(&mut self, _: &str) -> Result<WorkerModel, ClusterError> {
        match *self {}
    }

    pub fn queue(&self) -> &dyn WorkQueue {
        match *self {}
    }
}
