//! A judged run: models answer, judges solve what needs a reference, and then they judge.

mod attempt;
mod export;
mod import;
pub(crate) mod import_spec;
mod length;
mod outcome;
mod plan;
pub(crate) mod spec;
mod stages;
mod summary;
mod view;
mod votes;

use std::collections::BTreeMap;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use viva_model::ModelError;
use viva_run::{
    Attempt, Evaluation, Exchange, Group, ItemScores, Measure, Models, Stage, Summary, View,
};
use viva_store::{Record, Records, StoreError, Unscored};

use self::outcome::{Outcome, Work, dimension_of};
use self::stages::Task;
use crate::panel::JudgePanel;
use crate::questions::Question;

pub use self::export::FastChatFiles;
pub use self::import::{Import, ImportSettings};
pub(crate) use self::outcome::mean;
pub use self::plan::Material;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    Single,
    Baseline,
    AllPairs,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Settings {
    pub mode: Mode,
    pub baseline: Option<String>,
    pub solve_first: bool,
    /// The system prompt that all the subjects have, which the judge is shown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub system: Option<String>,
    pub seed: u64,
    pub limit: Option<usize>,
    pub repeats: u32,
}

#[derive(Serialize, Deserialize)]
pub struct Subject {
    pub name: String,
    /// It answers in one stage with others, and is not loaded for a stage of its own.
    #[serde(rename = "sits_together")]
    pub shares_stage: bool,
    /// Its answers by their questions' ids, if it is not to be asked.
    pub recorded: Option<BTreeMap<String, Vec<String>>>,
}

#[derive(Serialize, Deserialize)]
pub struct Judging {
    settings: Settings,
    subjects: Vec<Subject>,
    #[serde(rename = "bench")]
    pub panel: JudgePanel,
    /// In the seeded order in which they are asked, each with its place in the files.
    questions: Vec<(u32, Question)>,
    /// Judgments that were made elsewhere. A run that has them has no other stage.
    imported: Vec<Imported>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Imported {
    id: String,
    subject: String,
    outcome: Outcome,
    unscored: Option<Unscored>,
}

#[async_trait]
impl Evaluation for Judging {
    const KIND: &'static str = "judge";
    const VERSION: u32 = 1;
    const COLUMNS: &'static [&'static str] = &[
        "kind",
        "question",
        "labels",
        "turn",
        "repeat",
        "score",
        "rival",
        "winner",
        "passed",
        "answers",
        "rival_answers",
    ];
    const PASSES_ON_GAPS: bool = true;

    type Task = Task;
    type Outcome = Outcome;

    fn measurements(&self) -> u64 {
        let planned = self.questions.iter().map(|(_, question)| self.tasks(question).len());
        (planned.sum::<usize>() + self.imported.len()) as u64
    }

    fn plan(
        &self,
        number: usize,
        earlier: Records<'_, Outcome>,
    ) -> Result<Option<Stage<'_, Task>>, StoreError> {
        self.stage(number, earlier)
    }

    async fn attempt(
        &self,
        task: Task,
        models: &Models<'_>,
    ) -> Result<Attempt<Outcome>, ModelError> {
        self.carry_out(task, models).await
    }

    fn summarise(&self, records: impl Iterator<Item = Record<Outcome>>) -> Summary {
        summary::summarise(self, records)
    }

    fn measures(&self) -> Vec<Measure> {
        summary::measures(self.settings.mode)
    }

    fn other_metrics(&self) -> Vec<&str> {
        summary::NAMES.into()
    }

    fn groups(&self, labels: &[String]) -> Vec<Group> {
        let group = |label: &String| Group {
            dimension: dimension_of(label).to_owned(),
            name: label.clone(),
            parent: None,
        };
        labels.iter().map(group).collect()
    }

    fn item_scores(outcome: &Outcome) -> ItemScores<'_> {
        view::item_scores(outcome)
    }

    fn view(outcome: Outcome) -> View {
        view::of(outcome)
    }

    fn backgrounds(&self) -> std::collections::HashMap<&str, Vec<(&'static str, String)>> {
        self.questions.iter().map(|(_, question)| (&*question.id, question.background())).collect()
    }

    fn exchanges(outcome: Outcome) -> Vec<Exchange> {
        match outcome.work {
            Work::Answer { .. } => view::exchanges(&outcome.prompts, &outcome.answers),
            _ => Vec::new(),
        }
    }
}
