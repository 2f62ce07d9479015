//! Chunks of a run to and from other machines. Temporal queues each as a workflow of its own, and
//! gives it to another worker if one dies. Its items and results go through an object store.

mod connection;
mod heartbeat;
mod object_store;
mod submitter;
mod worker;
mod worker_info;
mod workflow;

pub use connection::ClusterConnection;
pub use submitter::Submitter;
pub use worker::Worker;
pub use worker_info::{Offer, WorkerInfo};
