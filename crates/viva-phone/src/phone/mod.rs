//! A phone run: an app is studied, and then tasks are played on it.

mod approval;
mod dialogs;
mod dry_run_device;
mod episode;
mod episode_runner;
mod learning;
mod plan;
mod ranks;
mod script;
mod stages;
mod summary;
mod trial;
mod view;

use std::collections::BTreeMap;
use std::path::PathBuf;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use viva_files::InvalidInput;
use viva_model::ModelError;
use viva_run::{
    Attempt, Evaluation, Exchange, Group, ItemScores, Measure, Models, Needs, Stage, Summary, View,
};
use viva_store::{Record, Records, StoreError, Unscored};

pub use self::episode::{Episode, Step};
use self::episode_runner::EpisodeRunner;
use crate::agent::{Agent, Prompts, Risk};
use crate::app_docs::{AppDocs, Origin};
use crate::device::{DevicePool, Start};
use crate::screen::Selection;
use crate::suite::{App, Task};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Settings {
    pub elements: Selection,
    /// It outranks a task's own.
    pub max_steps: Option<usize>,
    /// For each app.
    pub explore_steps: usize,
    /// `None` confirms on a real phone alone.
    pub confirm: Option<bool>,
    pub allow: Vec<Risk>,
    /// A document that exists is improved on, not kept.
    pub refine: bool,
    /// Each step is told to whoever attends.
    pub narrates: bool,
    pub seed: u64,
    pub limit: Option<usize>,
    pub repeats: u32,
}

/// A row of AppAgent's Table 1.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Condition {
    Coordinates,
    Tags,
    Explored,
    Demonstrated,
    Written,
}

impl Condition {
    pub const NAMED: &[(&str, Self)] = &[
        ("coordinates", Self::Coordinates),
        ("tags", Self::Tags),
        ("explored", Self::Explored),
        ("demonstrated", Self::Demonstrated),
        ("written", Self::Written),
    ];

    fn name(self) -> &'static str {
        Self::NAMED[self as usize].0
    }

    fn documents(self) -> Option<Origin> {
        match self {
            Self::Coordinates | Self::Tags => None,
            Self::Explored => Some(Origin::Explored),
            Self::Demonstrated => Some(Origin::Demonstrated),
            Self::Written => Some(Origin::Written),
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Work {
    /// With no conditions, each agent plays with tags and all the documents.
    Play { agents: Vec<Agent>, conditions: Vec<Condition> },
    /// What is learnt of the one app goes into `file`.
    Study { agent: Agent, source: Origin, file: PathBuf },
    /// Each task's own solution is played.
    Solve,
    /// Each with its task's name.
    Replay(Vec<(String, Episode)>),
}

#[derive(Serialize, Deserialize)]
pub struct Phone {
    settings: Settings,
    #[serde(rename = "rack")]
    pool: DevicePool,
    /// Against which a page's address is resolved.
    base: Option<String>,
    prompts: Prompts,
    /// It flags steps in place of the agent's own model.
    guard: Option<Agent>,
    apps: BTreeMap<String, App>,
    /// In the seeded order in which they are played, each with its place in the suite.
    tasks: Vec<(u32, Task)>,
    work: Work,
}

#[derive(Serialize, Deserialize)]
pub enum Job {
    Study { app: String, agent: Agent, source: Origin },
    Trial { task: usize, player: Player, repeat: u32 },
}

#[derive(Serialize, Deserialize)]
pub enum Player {
    /// An error is why the documents are missing.
    Model {
        agent: Agent,
        condition: Option<Condition>,
        #[serde(rename = "manual")]
        docs: Result<AppDocs, Unscored>,
    },
    Solution,
    Replay(Box<Episode>),
}

#[async_trait]
impl Evaluation for Phone {
    const KIND: &'static str = "phone";
    const VERSION: u32 = 1;
    const COLUMNS: &'static [&'static str] = &[
        "instruction",
        "labels",
        "condition",
        "repeat",
        "success",
        "claimed",
        "reward",
        "actions",
        "ending",
    ];

    type Task = Job;
    type Outcome = Episode;

    fn measurements(&self) -> u64 {
        match &self.work {
            Work::Play { agents, conditions } => {
                (self.tasks.len() * agents.len() * conditions.len().max(1)) as u64
                    * u64::from(self.settings.repeats)
            }
            Work::Study { .. } => 1,
            Work::Solve => self.tasks.len() as u64,
            Work::Replay(episodes) => episodes.len() as u64,
        }
    }

    fn plan(
        &self,
        number: usize,
        earlier: Records<'_, Episode>,
    ) -> Result<Option<Stage<'_, Job>>, StoreError> {
        self.stage(number, earlier)
    }

    async fn attempt(&self, job: Job, models: &Models<'_>) -> Result<Attempt<Episode>, ModelError> {
        EpisodeRunner::carry_out(self, &job, models).await
    }

    fn needs(&self) -> Needs {
        let apps = self.apps.values().map(|app| &app.start);
        let mut steps = apps.chain(self.tasks.iter().map(|(_, task)| &task.start)).flatten();
        let base = self.base.as_deref().filter(|_| self.pool.kind().shows_pages());
        let uses_files =
            steps.any(|step| step.uses_files(base)) || Start::Open(String::new()).uses_files(base);
        let cause = if uses_files {
            Some(
                "it installs an app from a file, or opens a page that is not on the web. Install the app first, or serve the page's folder",
            )
        } else {
            self.pool.has_session().then_some("a browser's session is a file on this machine. Log in by the suite's `start` instead")
        };
        Needs { device: Some(self.pool.requirement()), own_machine: cause.map(str::to_owned) }
    }

    fn use_devices(&mut self, devices: &[String]) -> Result<(), InvalidInput> {
        self.pool.replace_devices(devices)
    }

    fn summarise(&self, records: impl Iterator<Item = Record<Episode>>) -> Summary {
        summary::summarise(self, records)
    }

    fn measures(&self) -> Vec<Measure> {
        summary::measures(self)
    }

    fn other_metrics(&self) -> Vec<&str> {
        summary::GAINS.map(|(_, name)| name).into()
    }

    fn groups(&self, labels: &[String]) -> Vec<Group> {
        labels
            .iter()
            .map(|app| Group {
                dimension: summary::APP.to_owned(),
                name: app.clone(),
                parent: None,
            })
            .collect()
    }

    fn item_scores(episode: &Episode) -> ItemScores<'_> {
        ItemScores {
            question: &episode.instruction,
            expected: "",
            keywords: episode
                .steps
                .iter()
                .map(|step| &*step.words)
                .chain([&*episode.ending])
                .collect(),
            labels: &episode.labels,
            values: episode.values().map(|value| value.unwrap_or(f64::NAN)).into(),
            rival: None,
        }
    }

    fn view(episode: Episode) -> View {
        view::of(episode)
    }

    fn exchanges(episode: Episode) -> Vec<Exchange> {
        let is_exhibited = !Self::images(&episode).is_empty();
        Vec::from_iter(
            is_exhibited.then(|| Exchange { prompt: episode.instruction, answer: String::new() }),
        )
    }

    fn images(episode: &Episode) -> Vec<String> {
        Vec::from_iter(
            episode.last_picture.clone().filter(|_| episode.kind == episode::Kind::OpenEnded),
        )
    }
}
