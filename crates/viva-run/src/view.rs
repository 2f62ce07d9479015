//! What an evaluation says of one item. Comparisons, the viewer and the exports are built on this
//! alone.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use viva_store::{Record, Unscored};

use crate::evaluation::Evaluation;
use crate::metric::Better;

/// Something of which an item has a value, and a report the mean.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Measure {
    pub name: String,
    pub better: Better,
    pub min: f64,
    pub max: f64,
    /// It repeats another, or cannot vary, so tables leave it out.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub redundant: bool,
}

impl Measure {
    /// From 0 to 1.
    pub fn share(name: &str, better: Better) -> Self {
        Self { name: name.to_owned(), better, min: 0.0, max: 1.0, redundant: false }
    }
}

/// A slice of a run, named as its metrics name it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Group {
    pub dimension: String,
    pub name: String,
    /// The dimension and the name of the group that this one is part of.
    pub parent: Option<(String, String)>,
}

/// The little that is needed of every item at once.
pub struct ItemScores<'a> {
    pub question: &'a str,
    /// What the item is scored against; empty if nothing is.
    pub expected: &'a str,
    /// Further texts by which a search finds it.
    pub keywords: Vec<&'a str>,
    pub labels: &'a [String],
    /// Parallel to the evaluation's measures; NaN where the item has none.
    pub values: Vec<f64>,
    pub rival: Option<Rival<'a>>,
}

/// A second subject that the same item measures, as a verdict on a pair does.
pub struct Rival<'a> {
    pub subject: &'a str,
    pub values: Vec<f64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Exchange {
    pub prompt: String,
    pub answer: String,
}

#[derive(Serialize)]
pub struct Conversation {
    /// Empty for the item's subject.
    pub model: String,
    pub exchanges: Vec<Exchange>,
    pub is_preferred: bool,
}

/// For each person, their yes or no to each question.
pub type Marks = BTreeMap<String, BTreeMap<String, bool>>;

/// One step of an episode.
#[derive(Default, Serialize)]
pub struct TimelineStep {
    pub title: String,
    pub flags: Vec<&'static str>,
    pub is_alarming: bool,
    pub words: String,
    /// Code, each with a heading.
    pub blocks: Vec<(&'static str, String)>,
    /// What the subject did not see.
    pub notes: Vec<(&'static str, String)>,
}

/// One screen of an episode, with what was made of it.
#[derive(Default, Serialize)]
pub struct Frame {
    /// Its name in the image store.
    pub picture: String,
    pub title: String,
    pub flags: Vec<String>,
    /// Each with a heading.
    pub notes: Vec<(&'static str, String)>,
    /// Long texts, shown on request.
    pub folded: Vec<(&'static str, String)>,
}

#[derive(Serialize)]
pub struct Reasons {
    pub heading: String,
    pub text: String,
    pub prompt: String,
}

/// All that a person is shown of one item.
#[derive(Default, Serialize)]
pub struct View {
    pub question: String,
    pub labels: Vec<String>,
    /// The right answer, where there is one.
    pub expected: Option<String>,
    /// What the subject chose, in short.
    pub given: Option<String>,
    pub is_right: Option<bool>,
    /// To be shown side by side.
    pub conversations: Vec<Conversation>,
    pub timeline: Vec<TimelineStep>,
    pub film: Vec<Frame>,
    /// The timeline as the subject met it, for exports.
    #[serde(skip)]
    pub dialogue: Vec<Exchange>,
    /// What people may be asked of the item, each with its key. Their answers are kept in the
    /// outcome's field `marks`.
    pub questions: Vec<(&'static str, &'static str)>,
    pub marks: Marks,
    /// What judges said.
    pub reasons: Vec<Reasons>,
    /// In the order shown to the subject.
    pub options: Vec<Bar>,
    /// What the bars' lengths mean.
    pub options_note: &'static str,
    pub prompt: String,
    pub reply: Option<String>,
    pub reasoning: Option<String>,
    /// Further texts, each with a heading.
    pub texts: Vec<(String, String)>,
}

#[derive(Serialize)]
pub struct Bar {
    pub text: String,
    /// From 0 to 1.
    pub length: f64,
    pub figure: String,
    pub is_right: bool,
}

/// A record, as any evaluation's can be shown.
#[derive(Serialize)]
pub struct Shown {
    pub id: String,
    pub subject: String,
    pub stage: usize,
    pub position: u32,
    pub unscored: Option<Unscored>,
    pub values: Vec<f64>,
    #[serde(flatten)]
    pub view: View,
}

impl Shown {
    pub fn of<E: Evaluation>(record: Record<E::Outcome>) -> Self {
        let Record { id, subject, stage, position, unscored, outcome, .. } = record;
        let values = E::item_scores(&outcome).values;
        Self { id, subject, stage, position, unscored, values, view: E::view(outcome) }
    }

    /// What the subject was told and what it said, if that is more than `prompt` and `reply` hold.
    pub fn dialogue(&self) -> &[Exchange] {
        let is_own = |one: &&Conversation| one.model.is_empty() || one.model == self.subject;
        self.view
            .conversations
            .iter()
            .find(is_own)
            .map_or(&self.view.dialogue, |own| &own.exchanges)
    }
}
