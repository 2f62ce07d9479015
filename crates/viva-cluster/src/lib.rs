//! Chunks of a run to and from other machines. Temporal queues each as a workflow of its own, and
//! gives it to another worker if one dies. Its items and results go through an object store.

mod card;
mod depot;
mod link;
mod presence;
mod submitter;
mod worker;
mod workflow;

pub use card::{Card, Offer};
pub use link::Link;
pub use submitter::Submitter;
pub use worker::Worker;
