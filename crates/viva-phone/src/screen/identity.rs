//! What an element is, whatever the resolution and wherever it stands in a list.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use viva_model::shortened;

use super::Tree;

const MAX_LABEL_CHARS: usize = 80;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Identity {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub id: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub class: String,
    /// Empty where the id says enough, since a label may be a figure that changes.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub label: String,
    /// The id of the nearest ancestor that has one, for an element without its own.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub within: String,
}

pub(super) struct Namer<'a> {
    tree: &'a Tree,
    uses_of_id: HashMap<&'a str, usize>,
}

impl<'a> Namer<'a> {
    pub fn new(tree: &'a Tree) -> Self {
        let mut uses_of_id = HashMap::new();
        tree.nodes().iter().for_each(|node| *uses_of_id.entry(&*node.id).or_default() += 1);
        Self { tree, uses_of_id }
    }

    pub fn identity(&self, place: usize, label: &str) -> Identity {
        let (nodes, node) = (self.tree.nodes(), &self.tree.nodes()[place]);
        // A list's only row shares its id with the rows that it may have tomorrow.
        let is_row =
            || node.parent.is_some_and(|parent| nodes[parent].class.ends_with("RecyclerView"));
        let id_says_enough = !node.id.is_empty()
            && self.uses_of_id.get(&*node.id) == Some(&1)
            && node.description.is_empty()
            && !node.id.starts_with("android:")
            && !is_row();
        let above = self.tree.ancestors(place).map(|above| &nodes[above].id);
        Identity {
            id: node.id.clone(),
            class: node.class.clone(),
            label: if id_says_enough { String::new() } else { shortened(label, MAX_LABEL_CHARS) },
            within: above
                .take_while(|_| node.id.is_empty())
                .find(|id| !id.is_empty())
                .cloned()
                .unwrap_or_default(),
        }
    }
}
