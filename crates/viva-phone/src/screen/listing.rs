//! A screen as lines of text, for models that see no image and beside the image for those that do.

use std::collections::HashMap;

use viva_model::shortened;

use super::elements::quoted;
use super::{Element, TaggedScreen};
use crate::action::Layout;
use crate::app_docs::AppDocs;

const MAX_LINES: usize = 250;
const MAX_CHARS: usize = 300;

/// `documents` gives further lines to put under an element.
pub(crate) fn listing(
    screen: &TaggedScreen,
    layout: Layout,
    documents: impl Fn(&Element) -> Vec<String>,
) -> String {
    let tree = &screen.raw.tree;
    let tagged: HashMap<_, _> =
        screen.elements.iter().map(|element| (element.place, element)).collect();
    let mut lines = Vec::new();
    for (place, node) in tree.nodes().iter().enumerate() {
        if let Some(element) = tagged.get(&place) {
            let centre = screen.raw.picture.point_of(element.point);
            let number = match layout {
                Layout::Tags => format!("[{}]", element.tag),
                Layout::Coordinates => format!("({}, {})", centre.x, centre.y),
                Layout::Grid => format!("(cell {})", screen.grid().cell_at(element.point)),
            };
            let documents = documents(element).into_iter().map(|line| format!("\n    {line}"));
            lines.push(format!(
                "{number} {}{}",
                described(element, screen),
                String::from_iter(documents)
            ));
            continue;
        }
        let words = viva_model::one_line(node.words());
        // An icon's own sign adds nothing to its label.
        let is_said = |above: usize| {
            tagged.get(&above).filter(|outer| outer.takes_touches()).is_some_and(|outer| {
                shortened(&outer.label, MAX_CHARS).contains(&words)
                    || !words.contains(char::is_alphanumeric)
            })
        };
        let state = match (node.disabled && node.takes_touches(), node.selected) {
            (true, _) => " (disabled)",
            (_, true) => " (selected)",
            _ => "",
        };
        let line = quoted(&words, MAX_CHARS) + state;
        let is_echo = lines.last() == Some(&line)
            && node.parent.is_some_and(|parent| tree.nodes()[parent].words() == words);
        if !node.covered && !words.is_empty() && !is_echo && !tree.ancestors(place).any(is_said) {
            lines.push(line);
        }
    }
    if lines.len() > MAX_LINES {
        let rest = lines.drain(MAX_LINES..).count();
        lines.push(format!("({rest} more lines are left out)"));
    }
    lines.join("\n")
}

fn described(element: &Element, screen: &TaggedScreen) -> String {
    let (node, mut line) = (&element.node, element.role.to_owned());
    if !element.label.is_empty() {
        line += &format!(" {}", quoted(&element.label, MAX_CHARS));
    }
    if node.editable || matches!(element.role, "slider" | "menu") {
        line += &format!(" = {}", quoted(&node.text, MAX_CHARS));
    }
    let is_twin = |other: &Element| {
        other.label == element.label && other.role == element.role && other.row != element.row
    };
    if !element.row.is_empty() && screen.elements.iter().any(is_twin) {
        line += &format!(" beside {}", quoted(&element.row, MAX_CHARS));
    }
    let more = format!("more {}", node.more.join(" and "));
    let states = [
        node.checked.map(|is_checked| if is_checked { "checked" } else { "unchecked" }),
        node.selected.then_some("selected"),
        (node.focused && node.editable).then_some("focused"),
        (!node.more.is_empty()).then_some(&*more),
    ];
    match Vec::from_iter(states.into_iter().flatten()).join(", ") {
        states if states.is_empty() => line,
        states => format!("{line} ({states})"),
    }
}

impl TaggedScreen {
    pub fn listing(&self) -> String {
        self.listing_with(&AppDocs::default())
    }

    pub fn listing_with(&self, docs: &AppDocs) -> String {
        listing(self, Layout::Tags, |element| docs.documents(element))
    }
}
