//! What a demonstration holds.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};

use crate::action::{Action, Located};
use crate::app_docs::{Key, Slot};
use crate::screen::TaggedScreen;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Demonstration {
    pub task: String,
    pub steps: Vec<DemoStep>,
    /// Step `i` leads from screen `i` to the next.
    pub(crate) screens: Vec<ScreenSnapshot>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct DemoStep {
    pub words: String,
    pub(crate) tag: Option<usize>,
    /// What it teaches, if it was done to an element.
    pub(crate) lesson: Option<(Key, Slot)>,
    /// Where it led, if the next step began elsewhere because steps between them were undone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) after: Option<ScreenSnapshot>,
}

/// A screen as a model is shown it. Either part may be missing.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ScreenSnapshot {
    pub listing: String,
    /// A JPEG in Base64.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub picture: String,
}

impl ScreenSnapshot {
    pub fn new(listing: String, jpeg: &[u8]) -> Self {
        Self { listing, picture: BASE64_STANDARD.encode(jpeg) }
    }

    pub fn of(screen: &TaggedScreen) -> Self {
        let notices = String::from_iter(
            screen.raw.notices.iter().map(|notice| format!("Notice: {notice}\n")),
        );
        Self::new(notices + &screen.listing(), &screen.tagged().jpeg())
    }

    pub fn jpeg(&self) -> Vec<u8> {
        BASE64_STANDARD.decode(&self.picture).unwrap_or_default()
    }
}

impl DemoStep {
    pub(crate) fn of(action: &Action<Located<'_>>, screen: &TaggedScreen) -> Self {
        let element = action.element(screen);
        Self {
            words: action.in_words(screen),
            tag: element.map(|element| element.tag),
            lesson: element.map(Key::from).zip(Slot::of(action)),
            after: None,
        }
    }
}
