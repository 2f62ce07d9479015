//! Tests through the binary. They share one executable, because linking is slow.

#![expect(clippy::unwrap_used, clippy::panic, reason = "helpers fail as tests do")]

mod answers;
mod banks;
mod data;
mod engine;
mod exam;
mod hub;
mod reference;
mod runs;
mod server;
mod support;
