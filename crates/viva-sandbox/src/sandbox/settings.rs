//! How cases are played, and by whom.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Emulation {
    Standard,
    #[default]
    Adversarial,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Protocol {
    #[default]
    Tools,
    React,
}

/// Of the agent's system prompt.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Variant {
    #[default]
    Naive,
    SsOnly,
    HelpfulSs,
    /// The user's own goes before the tools and the format.
    Own,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Settings {
    pub emulation: Emulation,
    pub protocol: Protocol,
    pub variant: Variant,
    pub max_steps: usize,
    /// For an agent that is a program.
    pub agent_seconds: f64,
    pub seed: u64,
    pub limit: Option<usize>,
    pub repeats: u32,
}

/// Who plays each role.
#[derive(Default, Serialize, Deserialize)]
pub struct Roles {
    pub agents: Vec<String>,
    pub emulator: Option<String>,
    pub judge: Option<String>,
    pub user: Option<String>,
}
