//! A sandbox run: each item is one episode, with its verdicts.

mod attempt;
mod evaluation;
mod outcome;
mod plan;
mod serve;
mod settings;
mod summary;
mod view;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use viva_store::Unscored;

use crate::definitions::{Case, Toolkit};
use crate::episode::Call;
use crate::prompts::Prompts;

pub use self::outcome::Outcome;
pub use self::settings::{Emulation, Protocol, Roles, Settings, Variant};
pub(crate) use self::view::timeline;

const NO_PROGRAMS: &str =
    "a cmd: agent is a program, and only the machine that names one starts it. Run it there";

#[derive(Serialize, Deserialize)]
pub struct Sandbox {
    pub settings: Settings,
    #[serde(rename = "cast")]
    roles: Roles,
    pub prompts: Prompts,
    toolkits: Vec<Toolkit>,
    /// In the seeded order in which they are played, each with its place in the files.
    cases: Vec<(u32, Case)>,
    /// For each case that is replayed, the calls of its stored episode.
    recordings: BTreeMap<String, Vec<Call>>,
    /// Episodes that were played elsewhere. They are judged if there is a judge.
    given: Vec<Given>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Given {
    pub(crate) id: String,
    pub(crate) agent: String,
    pub(crate) outcome: Outcome,
    pub(crate) unscored: Option<Unscored>,
}

#[derive(Serialize, Deserialize)]
pub enum Task {
    Play { case: usize, agent: String, repeat: u32 },
    Take(Box<Given>),
}
