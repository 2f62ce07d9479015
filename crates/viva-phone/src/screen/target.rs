//! Finds an element again on a later screen.

use serde::{Deserialize, Serialize};

use super::identity::Identity;
use super::{Element, TaggedScreen};
use crate::action::ActionError;

/// One element, as a replay finds it again among those of the same identity.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Target {
    pub identity: Identity,
    /// Only if there were others of its identity.
    pub row: Option<String>,
    /// Its place, from 0, among how many that nothing else tells apart.
    pub among: (usize, usize),
}

impl Target {
    pub fn of(element: &Element, screen: &TaggedScreen) -> Self {
        let mut target = Self { identity: element.identity.clone(), row: None, among: (0, 1) };
        if target.candidates(screen).len() > 1 {
            target.row = Some(element.row.clone());
            let twins = target.candidates(screen);
            target.among =
                (twins.iter().take_while(|twin| twin.tag != element.tag).count(), twins.len());
        }
        target
    }

    pub(super) fn candidates<'a>(&self, screen: &'a TaggedScreen) -> Vec<&'a Element> {
        let fits = |element: &&Element| {
            element.identity == self.identity
                && self.row.as_ref().is_none_or(|row| *row == element.row)
        };
        screen.elements.iter().filter(fits).collect()
    }

    /// An error says how many there are instead.
    pub fn find<'a>(&self, screen: &'a TaggedScreen) -> Result<&'a Element, ActionError> {
        let (candidates, (place, count)) = (self.candidates(screen), self.among);
        match candidates.get(place) {
            Some(element) if candidates.len() == count => Ok(element),
            _ if candidates.is_empty() => Err("the screen has no such element".into()),
            _ => Err(format!("the screen has {} such elements, and had {count}", candidates.len())
                .into()),
        }
    }
}
