//! An evaluation of the user's own.

use std::ops::RangeInclusive;
use std::sync::mpsc;

use serde::{Deserialize, Serialize};
use tokio::sync::mpsc::UnboundedSender;
use viva_run::Better;

/// Why a model or an evaluation of yours could not do its part.
pub type Cause = Box<dyn std::error::Error + Send + Sync>;

/// Items, and a way to score a model on one. Viva adds the sample, the calls with their retries,
/// cache and budget, the store, intervals, comparisons, the viewer and the exports.
pub trait Evaluation: Send + Sync + 'static {
    /// What each item gets a value for, the headline first.
    fn measures(&self) -> Vec<Measure>;

    /// Asked for once, and stored with the run.
    fn items(&self) -> Result<Vec<Item>, Cause>;

    /// Gives a value for each measure, in their order. An error leaves the item unscored, which is
    /// never counted as a low score. Several threads call this at once.
    fn attempt(&self, item: &Item, chat: &mut Chat) -> Result<Vec<f64>, Cause>;
}

/// Something of which an item has a value, and a report the mean.
#[derive(Clone, Debug)]
pub struct Measure(pub(crate) viva_run::Measure);

impl Measure {
    /// Its intervals rely on the range, so a value outside it leaves its item unscored.
    pub fn new(name: &str, range: RangeInclusive<f64>) -> Self {
        let (min, max) = range.into_inner();
        Self(viva_run::Measure { min, max, ..viva_run::Measure::share(name, Better::Higher) })
    }

    /// As for a rate of errors.
    #[must_use]
    pub fn lower_is_better(self) -> Self {
        Self(viva_run::Measure { better: Better::Lower, ..self.0 })
    }
}

/// One independent question.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Item {
    /// Its own, and the same in every run, so that runs can be paired.
    pub id: String,
    /// What the viewer shows of it.
    pub question: String,
    /// What a reply is scored against; empty if nothing is.
    pub expected: String,
    /// The groups that it counts towards.
    pub labels: Vec<String>,
}

/// How an item is stored, which keeps serde out of the public API.
#[derive(Serialize, Deserialize)]
pub(crate) struct StoredItem(#[serde(with = "Fields")] pub Item);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Item")]
struct Fields {
    id: String,
    question: String,
    expected: String,
    labels: Vec<String>,
}

impl Item {
    /// Without labels.
    pub fn new(
        id: impl Into<String>,
        question: impl Into<String>,
        expected: impl Into<String>,
    ) -> Self {
        Self {
            id: id.into(),
            question: question.into(),
            expected: expected.into(),
            labels: Vec::new(),
        }
    }

    /// Adds a label.
    #[must_use]
    pub fn labelled(mut self, label: impl Into<String>) -> Self {
        self.labels.push(label.into());
        self
    }
}

/// A conversation with the model that is being measured.
pub struct Chat(pub(crate) UnboundedSender<(String, mpsc::Sender<String>)>);

impl Chat {
    /// Says one more thing, and waits for the reply. After an error the item has no score,
    /// whatever [`Evaluation::attempt`] returns.
    pub fn ask(&mut self, text: &str) -> Result<String, Cause> {
        let (sender, reply) = mpsc::channel();
        // If nobody listens, the sender is dropped and no reply comes.
        let _ = self.0.send((text.to_owned(), sender));
        reply.recv().map_err(|_| "the model gave no reply".into())
    }
}
