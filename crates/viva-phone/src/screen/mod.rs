//! What a device shows: a tree of nodes and its pixels, and the elements that can be acted on.

mod appagent;
mod drawing;
mod dump;
mod elements;
mod geometry;
mod grid;
mod identity;
mod listing;
mod picture;
mod target;
mod tree;

pub use self::dump::parse_dump;
pub use self::elements::{Element, Selection};
pub use self::geometry::{Bounds, Point};
pub use self::grid::{Grid, Part};
pub use self::identity::Identity;
pub(crate) use self::listing::listing;
pub use self::picture::Picture;
pub use self::target::Target;
pub use self::tree::{Node, Tree};

/// Bounds and points are in the device's pixels, as it is turned at the moment.
pub struct Screen {
    pub tree: Tree,
    pub picture: Picture,
    /// Android's activity, or a page's address.
    pub place: String,
    /// What the agent should be told: an alert's message, or why there is no tree.
    pub notices: Vec<String>,
    /// The message of a page's dialog, if the screen is one.
    pub dialog: Option<String>,
}

impl Screen {
    /// From files. Without a picture it is black, and as large as the tree.
    pub fn recorded(tree: Tree, picture: Option<Picture>) -> Self {
        let edge = |of: fn(Bounds) -> i64| {
            tree.nodes().iter().map(|node| of(node.bounds)).max().unwrap_or(1)
        };
        let picture = picture.unwrap_or_else(|| {
            Picture::blank(edge(|bounds| bounds.right), edge(|bounds| bounds.bottom))
        });
        let place = tree.nodes().first().map(|root| root.package.clone()).unwrap_or_default();
        Self { tree, picture, place, notices: Vec::new(), dialog: None }
    }
}

/// A screen with its elements, whose tags count from 1.
pub struct TaggedScreen {
    pub raw: Screen,
    pub elements: Vec<Element>,
}

impl TaggedScreen {
    pub fn of(screen: Screen, selection: Selection) -> Self {
        Self { elements: selection.elements(&screen.tree), raw: screen }
    }

    pub fn element(&self, tag: usize) -> Option<&Element> {
        self.elements.get(tag.checked_sub(1)?)
    }

    pub fn focused_field(&self) -> Option<&Element> {
        self.elements.iter().find(|element| element.node.editable && element.node.focused)
    }

    /// The innermost element under a finger.
    pub fn element_at(&self, point: Point, is_fit: fn(&Element) -> bool) -> Option<&Element> {
        let under = |element: &&Element| element.bounds.contains(point) && is_fit(element);
        self.elements.iter().rev().filter(under).min_by_key(|element| element.bounds.area())
    }

    pub fn tagged(&self) -> Picture {
        drawing::tagged(&self.raw.picture, &self.elements)
    }

    pub fn grid(&self) -> Grid {
        Grid::over(self.raw.picture.screen_bounds())
    }

    pub fn gridded(&self) -> Picture {
        drawing::gridded(&self.raw.picture, self.grid())
    }

    /// Unlike pixels and plain text, these do not change with a clock or an animation.
    pub fn has_controls_of(&self, other: &Self) -> bool {
        fn state(element: &Element) -> (&Identity, Option<bool>, &str) {
            (
                &element.identity,
                element.node.checked,
                if element.node.editable { &element.node.text } else { "" },
            )
        }
        self.elements.iter().map(state).eq(other.elements.iter().map(state))
    }

    pub fn looks_like(&self, other: &Self) -> bool {
        self.raw.tree == other.raw.tree && self.raw.picture.looks_like(&other.raw.picture)
    }
}
