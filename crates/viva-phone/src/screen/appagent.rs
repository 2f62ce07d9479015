//! How AppAgent chooses and names elements, so that its recordings and documents can be read.

use super::{Node, Tree};

/// Of two centres within so many pixels, only the first gets a tag.
const NEAR: i64 = 30;
const MAX_DESCRIPTION: usize = 19;

pub(super) fn chosen(tree: &Tree) -> Vec<usize> {
    let centre = |place: usize| tree.nodes()[place].bounds.centre();
    let is_apart = |place: usize, kept: &[usize]| {
        kept.iter().all(|&other| !centre(place).is_within(NEAR, centre(other)))
    };
    let thinned = |is_wanted: fn(&Node) -> bool| {
        let mut kept = Vec::new();
        for (place, node) in tree.nodes().iter().enumerate() {
            if is_wanted(node) && is_apart(place, &kept) {
                kept.push(place);
            }
        }
        kept
    };
    let clickable = thinned(|node| node.clickable);
    let mut focusable = thinned(|node| node.focusable);
    focusable.retain(|&place| is_apart(place, &clickable));
    [clickable, focusable].concat()
}

pub(super) fn uid(tree: &Tree, place: usize) -> String {
    let node = &tree.nodes()[place];
    let parent = node.parent.map(|parent| own_id(&tree.nodes()[parent]) + "_");
    format!("{}{}_{}", parent.unwrap_or_default(), own_id(node), node.index)
}

fn own_id(node: &Node) -> String {
    let mut id = match &*node.id {
        "" => format!("{}_{}_{}", node.class, node.bounds.width(), node.bounds.height()),
        id => id.replace(':', ".").replace('/', "_"),
    };
    if (1..=MAX_DESCRIPTION).contains(&node.description.chars().count()) {
        id.extend(["_", &node.description.replace(['/', ':'], "_").replace(' ', "")]);
    }
    id
}
