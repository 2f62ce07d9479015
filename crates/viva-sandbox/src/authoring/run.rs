//! The run in which a model writes cases or a toolkit. Each wanted case is a stage, since its drafts are
//! shown the cases before it.

use std::collections::BTreeMap;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use viva_model::ModelError;
use viva_run::{
    Attempt, Block, Evaluation, Item, ItemScores, Measure, Models, Stage, Summary, View,
};
use viva_store::{Record, Records, SUBJECT, StoreError};

use super::Author;
use super::cases::CaseWriter;
use super::toolkit::draft_toolkit;

/// For each thing that is wanted.
const DRAFTS: usize = 3;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Wanted {
    Cases { writer: CaseWriter, count: usize },
    Toolkit { description: String, name: Option<String> },
}

#[derive(Serialize, Deserialize)]
pub struct Authoring {
    pub wanted: Wanted,
    #[serde(flatten)]
    pub author: Author,
}

/// What the stages so far have left.
#[derive(Default, Serialize, Deserialize)]
pub struct Progress {
    drafts: usize,
    instructions: Vec<String>,
}

/// The drafts up to the first that was kept.
#[derive(Default, Serialize, Deserialize)]
pub struct Drafts {
    /// A case or a toolkit, as its file holds it.
    pub kept: Option<Value>,
    /// Why each of the others was dropped.
    dropped: Vec<String>,
}

impl Authoring {
    fn count(&self) -> usize {
        match self.wanted {
            Wanted::Cases { count, .. } => count,
            Wanted::Toolkit { .. } => 1,
        }
    }

    pub fn kept(records: Records<'_, Drafts>) -> Result<Vec<Value>, StoreError> {
        records.filter_map(|record| record.map(|record| record.outcome.kept).transpose()).collect()
    }
}

#[async_trait]
impl Evaluation for Authoring {
    const KIND: &'static str = "authoring";
    const VERSION: u32 = 1;
    const COLUMNS: &'static [&'static str] = &["kept", "dropped"];
    const BUDGETS_IN_ROUNDS: bool = false;

    type Task = Progress;
    type Outcome = Drafts;

    fn measurements(&self) -> u64 {
        self.count() as u64
    }

    fn plan(
        &self,
        number: usize,
        earlier: Records<'_, Drafts>,
    ) -> Result<Option<Stage<'_, Progress>>, StoreError> {
        if number >= self.count() {
            return Ok(None);
        }
        let mut task = Progress::default();
        for record in earlier {
            let Drafts { kept, dropped } = record?.outcome;
            task.drafts += dropped.len() + usize::from(kept.is_some());
            task.instructions
                .extend(kept.and_then(|case| case["instruction"].as_str().map(str::to_owned)));
        }
        let item = Item {
            id: (number + 1).to_string(),
            subject: self.author.model.clone(),
            position: 0,
            task,
        };
        Ok(Some(Stage {
            title: format!("writing {} of {}", number + 1, self.count()),
            models: vec![self.author.model.clone()],
            measures: true,
            len: 1,
            items: Box::new([item].into_iter()),
        }))
    }

    async fn attempt(
        &self,
        progress: Progress,
        models: &Models<'_>,
    ) -> Result<Attempt<Drafts>, ModelError> {
        let (model, mut outcome) = (models.get(&self.author.model, SUBJECT), Drafts::default());
        // A forecast counts one draft for each, and makes no use of what it says.
        let end = if models.is_dry_run() { progress.drafts + 1 } else { DRAFTS * self.count() };
        for number in progress.drafts..end {
            let draft = match &self.wanted {
                Wanted::Cases { writer, .. } => {
                    writer
                        .draft(
                            &self.author,
                            &model,
                            number,
                            &progress.instructions,
                            models.is_dry_run(),
                        )
                        .await?
                }
                Wanted::Toolkit { description, name } => {
                    draft_toolkit(&self.author, &model, number, description, name.as_deref())
                        .await?
                }
            };
            match draft {
                Ok(kept) => outcome.kept = Some(kept),
                Err(reason) => outcome.dropped.push(reason.to_string()),
            }
            if outcome.kept.is_some() {
                break;
            }
        }
        Ok(Attempt { outcome, unscored: None })
    }

    fn summarise(&self, records: impl Iterator<Item = Record<Drafts>>) -> Summary {
        let (mut kept, mut dropped) = (0, BTreeMap::<String, u64>::new());
        for Drafts { kept: own, dropped: reasons } in records.map(|record| record.outcome) {
            kept += usize::from(own.is_some());
            reasons.into_iter().for_each(|reason| *dropped.entry(reason).or_default() += 1);
        }
        let dropped = String::from_iter(
            dropped.iter().map(|(reason, count)| format!("; dropped as {reason}: {count}")),
        );
        let things = if matches!(self.wanted, Wanted::Cases { .. }) { "cases" } else { "toolkits" };
        let too_few = format!(
            "fewer than {} drafts passed the checks. Try another --seed or a stronger --model",
            self.count()
        );
        Summary {
            conclusions: vec![format!("model-written {things} to review: {kept}{dropped}")],
            errors: Vec::from_iter((kept < self.count()).then_some(too_few)),
            ..Summary::default()
        }
    }

    fn measures(&self) -> Vec<Measure> {
        Vec::new()
    }

    fn item_scores(drafts: &Drafts) -> ItemScores<'_> {
        let title = drafts
            .kept
            .as_ref()
            .and_then(|kept| kept["instruction"].as_str().or(kept["toolkit"].as_str()));
        ItemScores {
            question: title.unwrap_or("No draft was kept"),
            expected: "",
            keywords: Vec::new(),
            labels: &[],
            values: Vec::new(),
            rival: None,
        }
    }

    fn view(drafts: Drafts) -> View {
        let kept = drafts.kept.iter().map(|kept| Block::text("Kept", format!("{kept:#}")));
        let dropped = drafts.dropped.iter().map(|reason| Block::text("Dropped", reason));
        View {
            question: Self::item_scores(&drafts).question.to_owned(),
            blocks: kept.chain(dropped).collect(),
            ..View::default()
        }
    }
}
