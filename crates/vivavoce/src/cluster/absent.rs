//! What a build without the cargo feature `cluster` has.

use viva_run::WorkQueue;

use super::{ClusterArgs, WorkerArgs};
use crate::Global;
use crate::execution::Executor;
use crate::failure::{Failure, Outcome};
use crate::models::WorkerModel;

const ABSENT: &str = "this build has no cluster support. In Viva's source folder, run \
    `cargo install --locked --path crates/vivavoce --features cluster`";

pub enum Cluster {}

impl Cluster {
    pub fn join(_: &ClusterArgs, _: &Executor) -> Outcome<Self> {
        Err(Failure::refused(ABSENT))
    }

    pub fn find(&mut self, _: &str) -> Result<WorkerModel, String> {
        match *self {}
    }

    pub fn queue(&self) -> &dyn WorkQueue {
        match *self {}
    }
}

pub fn serve(_: &WorkerArgs, _: &Global, _: &Executor) -> Outcome {
    Err(Failure::refused(ABSENT))
}
