//! Tests through the binary. They share one executable, because linking is slow.

#![expect(clippy::unwrap_used, clippy::panic, reason = "helpers fail as tests do")]

mod access;
mod aliases;
mod android;
mod answers;
mod appagent;
mod arena;
mod audit;
mod banks;
#[cfg(feature = "cluster")]
mod cluster;
mod compare;
mod data;
mod dialogs;
mod engine;
mod exam;
mod exports;
mod gate;
mod generation;
mod gguf;
mod growing;
mod handset;
mod hub;
mod instruction;
mod judge;
mod library;
mod limits;
mod manual;
mod miniwob;
mod mt_bench;
mod phone;
mod phone_bench;
mod players;
mod providers;
mod quiz;
mod ratings;
mod real_servers;
mod reference;
mod replies;
mod review;
mod runs;
mod sandbox;
mod sandbox_tools;
mod secrets;
mod server;
mod server_scores;
mod spending;
mod stored;
mod suite;
mod support;
mod survival;
mod vendors;
mod viewer;
mod votes;
