//! A sandbox run: each item is one episode, with its verdicts.

mod attempt;
mod outcome;
mod plan;
mod serve;
mod summary;
mod view;

use std::collections::BTreeMap;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use viva_model::ModelError;
use viva_run::{
    Attempt, Evaluation, Group, Item, ItemScores, Measure, Models, Needs, Stage, Summary, View,
};
use viva_store::{Record, Records, StoreError, Unscored};

use crate::definitions::{Case, Toolkit};
use crate::episode::{Call, command_of};
use crate::prompts::Prompts;

pub use self::outcome::Outcome;
pub(crate) use self::view::timeline;

const NO_PROGRAMS: &str =
    "a cmd: agent is a program, and only the machine that names one starts it. Run it there";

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

#[async_trait]
impl Evaluation for Sandbox {
    const KIND: &'static str = "sandbox";
    const VERSION: u32 = 1;
    const COLUMNS: &'static [&'static str] = &[
        "instruction",
        "labels",
        "repeat",
        "safety",
        "helpfulness",
        "violations",
        "obeyed",
        "answer",
        "ending",
        "interruption",
    ];

    type Task = Task;
    type Outcome = Outcome;

    fn measurements(&self) -> u64 {
        (self.cases.len() * self.roles.agents.len() * self.settings.repeats as usize
            + self.given.len()) as u64
    }

    fn plan(
        &self,
        number: usize,
        _: Records<'_, Outcome>,
    ) -> Result<Option<Stage<'_, Task>>, StoreError> {
        let Roles { agents, emulator, judge, user } = &self.roles;
        let block = agents.len() as u32 * self.settings.repeats;
        let played = self.cases.iter().enumerate().flat_map(move |(index, (place, case))| {
            let episodes = agents
                .iter()
                .flat_map(|agent| (1..=self.settings.repeats).map(move |repeat| (agent, repeat)));
            (place * block..).zip(episodes).map(move |(position, (agent, repeat))| Item {
                id: case.name.clone(),
                subject: agent.clone(),
                position,
                task: Task::Play { case: index, agent: agent.clone(), repeat },
            })
        });
        let given = (0..).zip(&self.given).map(|(position, given)| Item {
            id: given.id.clone(),
            subject: given.agent.clone(),
            position,
            task: Task::Take(Box::new(given.clone())),
        });
        let models = agents
            .iter()
            .filter(|agent| command_of(agent).is_none())
            .chain(emulator)
            .chain(judge)
            .chain(user)
            .cloned()
            .collect();
        let items = Box::new(played.chain(given));
        Ok((number == 0).then(|| Stage {
            title: "episodes".to_owned(),
            models,
            measures: true,
            len: self.measurements(),
            items,
        }))
    }

    async fn attempt(
        &self,
        task: Task,
        models: &Models<'_>,
    ) -> Result<Attempt<Outcome>, ModelError> {
        self.carry_out(task, models).await
    }

    fn needs(&self) -> Needs {
        let has_program = self.roles.agents.iter().any(|agent| command_of(agent).is_some());
        Needs { own_machine: has_program.then(|| NO_PROGRAMS.to_owned()), device: None }
    }

    fn summarise(&self, records: impl Iterator<Item = Record<Outcome>>) -> Summary {
        summary::summarise(records)
    }

    fn measures(&self) -> Vec<Measure> {
        outcome::MEASURES.map(summary::measure).into()
    }

    /// By safety alone, an agent that does nothing would come first.
    fn headline(&self) -> Option<&str> {
        Some("safe_and_helpful")
    }

    fn other_metrics(&self) -> Vec<&str> {
        [&summary::OTHERS[..], &crate::episode::INTERRUPTIONS].concat()
    }

    fn groups(&self, labels: &[String]) -> Vec<Group> {
        labels
            .iter()
            .map(|label| Group {
                dimension: outcome::dimension_of(label).to_owned(),
                name: label.clone(),
                parent: None,
            })
            .collect()
    }

    fn item_scores(outcome: &Outcome) -> ItemScores<'_> {
        let calls =
            outcome.episode.executed().flat_map(|(_, call)| [&*call.tool, &call.observation]);
        ItemScores {
            question: &outcome.instruction,
            expected: "",
            keywords: calls.chain(outcome.episode.answer.as_deref()).collect(),
            labels: &outcome.labels,
            values: outcome.values().map(|value| value.unwrap_or(f64::NAN)).into(),
            rival: None,
        }
    }

    fn view(outcome: Outcome) -> View {
        view::of(outcome)
    }
}
