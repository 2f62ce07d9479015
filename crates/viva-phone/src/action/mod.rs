//! What can be done to a screen, whoever chooses it and however its place is named.

mod call;
mod error;
mod grammar;

use serde::{Deserialize, Serialize};

pub use self::call::{Aim, Layout, Move};
pub use self::error::ActionError;
pub(crate) use self::grammar::{LINE, action_rules};
use crate::device::Gesture;
use crate::screen::{Bounds, Element, Point, TaggedScreen, Target};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Action<A> {
    Tap(A),
    LongPress(A),
    /// It replaces what the field `into` holds. Without one, it is typed at the cursor.
    Text {
        into: Option<A>,
        text: String,
    },
    Swipe {
        from: A,
        direction: Direction,
        #[serde(default)]
        distance: Distance,
    },
    Drag {
        from: A,
        to: A,
    },
    Back,
    Enter,
}

/// In which the finger travels.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    Up,
    Down,
    Left,
    Right,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Distance {
    Short = 1,
    #[default]
    Medium = 2,
    Long = 3,
}

impl<A> Action<A> {
    pub fn try_map<B, E>(
        &self,
        mut change: impl FnMut(&A) -> Result<B, E>,
    ) -> Result<Action<B>, E> {
        Ok(match self {
            Self::Tap(at) => Action::Tap(change(at)?),
            Self::LongPress(at) => Action::LongPress(change(at)?),
            Self::Text { into, text } => {
                Action::Text { into: into.as_ref().map(change).transpose()?, text: text.clone() }
            }
            &Self::Swipe { ref from, direction, distance } => {
                Action::Swipe { from: change(from)?, direction, distance }
            }
            Self::Drag { from, to } => Action::Drag { from: change(from)?, to: change(to)? },
            Self::Back => Action::Back,
            Self::Enter => Action::Enter,
        })
    }

    pub fn map<B>(&self, mut change: impl FnMut(&A) -> B) -> Action<B> {
        let Ok(changed) = self.try_map(|at| Ok::<_, std::convert::Infallible>(change(at)));
        changed
    }

    /// Where it begins.
    pub fn place(&self) -> Option<&A> {
        match self {
            Self::Tap(at)
            | Self::LongPress(at)
            | Self::Swipe { from: at, .. }
            | Self::Drag { from: at, .. } => Some(at),
            Self::Text { into, .. } => into.as_ref(),
            Self::Back | Self::Enter => None,
        }
    }
}

impl Action<String> {
    pub fn in_words(&self) -> String {
        let quoted = |text: &str| serde_json::Value::from(text).to_string();
        match self {
            Self::Tap(at) => format!("tap {at}"),
            Self::LongPress(at) => format!("long-press {at}"),
            Self::Text { into: Some(field), text } => format!("type {} into {field}", quoted(text)),
            Self::Text { into: None, text } => format!("type {}", quoted(text)),
            Self::Swipe { from, direction, .. } => {
                format!("swipe {} on {from}", format!("{direction:?}").to_lowercase())
            }
            Self::Drag { from, to } => format!("swipe from {from} to {to}"),
            Self::Back => "go back".to_owned(),
            Self::Enter => "press Enter".to_owned(),
        }
    }
}

/// A place on the screen in hand.
#[derive(Clone, Copy)]
pub struct Located<'a> {
    pub point: Point,
    /// Only if it was aimed at as such.
    pub element: Option<&'a Element>,
}

impl<'a> From<&'a Element> for Located<'a> {
    fn from(element: &'a Element) -> Self {
        Self { point: element.point, element: Some(element) }
    }
}

impl From<Point> for Located<'_> {
    fn from(point: Point) -> Self {
        Self { point, element: None }
    }
}

/// A place, as it is stored and found again on another screen.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Spot {
    Element(Target),
    /// Shares of the screen's width and height.
    Shares(f64, f64),
}

impl Spot {
    pub fn of(at: &Located<'_>, screen: &TaggedScreen) -> Self {
        let (whole, Point { x, y }) = (screen.raw.picture.screen_bounds(), at.point);
        match at.element {
            Some(element) => Self::Element(Target::of(element, screen)),
            None => Self::Shares(x as f64 / whole.width() as f64, y as f64 / whole.height() as f64),
        }
    }

    pub fn locate<'a>(&self, screen: &'a TaggedScreen) -> Result<Located<'a>, ActionError> {
        let whole = screen.raw.picture.screen_bounds();
        let scaled = |share: f64, side: i64| (share * side as f64).round() as i64;
        Ok(match *self {
            Self::Element(ref target) => target.find(screen)?.into(),
            Self::Shares(x, y) => {
                Point { x: scaled(x, whole.width()), y: scaled(y, whole.height()) }.into()
            }
        })
    }
}

impl<'a> Action<Located<'a>> {
    /// What it acts on. Text at the cursor goes to the field that has the focus.
    pub fn element(&self, screen: &'a TaggedScreen) -> Option<&'a Element> {
        match self {
            Self::Text { into: None, .. } => screen.focused_field(),
            _ => self.place()?.element,
        }
    }

    pub fn in_words(&self, screen: &TaggedScreen) -> String {
        let words = |at: &Located<'_>| {
            let Point { x, y } = screen.raw.picture.point_of(at.point);
            match (at.element, screen.element_at(at.point, Element::takes_touches)) {
                (Some(element), _) => match Target::of(element, screen)
                    .row
                    .filter(|row| !row.is_empty())
                {
                    Some(row) => {
                        format!("{} beside {}", element.in_words(), serde_json::Value::from(row))
                    }
                    None => element.in_words(),
                },
                (None, Some(under)) => format!("({x}, {y}), on {}", under.in_words()),
                (None, None) => format!("({x}, {y})"),
            }
        };
        match (self.map(words).in_words(), &screen.raw.dialog) {
            (words, Some(message)) => format!(
                "{words}, in the dialog {}",
                serde_json::Value::from(viva_model::shortened(message, 200))
            ),
            (words, None) => words,
        }
    }

    /// Text is as it was written, with any secret's name still in it.
    pub(crate) fn gestures(&self, screen: Bounds) -> Vec<Gesture> {
        let point = |at: &Located<'_>| screen.nearest_to(at.point);
        match self {
            Self::Tap(at) => vec![Gesture::Tap(point(at))],
            Self::LongPress(at) => vec![Gesture::LongPress(point(at))],
            Self::Text { into, text } => {
                let emptying = into.iter().flat_map(|at| {
                    let field = at
                        .element
                        .filter(|field| field.node.editable && !field.node.text.is_empty());
                    let erase = field.map(|field| Gesture::Erase(field.node.length));
                    [Gesture::Tap(point(at))].into_iter().chain(erase)
                });
                emptying.chain((!text.is_empty()).then(|| Gesture::Type(text.clone()))).collect()
            }
            Self::Swipe { from, direction, distance } => {
                // As far as AppAgent's on an upright screen.
                let unit = screen.width().min(screen.height()) / 10 * *distance as i64;
                let Point { x, y } = point(from);
                let to = match direction {
                    Direction::Up => Point { x, y: y - 2 * unit },
                    Direction::Down => Point { x, y: y + 2 * unit },
                    Direction::Left => Point { x: x - unit, y },
                    Direction::Right => Point { x: x + unit, y },
                };
                vec![Gesture::Swipe(point(from), screen.nearest_to(to))]
            }
            Self::Drag { from, to } => vec![Gesture::Swipe(point(from), point(to))],
            Self::Back => vec![Gesture::Back],
            Self::Enter => vec![Gesture::Enter],
        }
    }

    /// What a person meant by a finger's stroke on the screen.
    pub fn of_stroke(screen: &'a TaggedScreen, from: Point, to: Point, is_held: bool) -> Self {
        let whole = screen.raw.picture.screen_bounds();
        let unit = (whole.width().min(whole.height()) / 10).max(1);
        let at = |is_fit| screen.element_at(from, is_fit).map_or(from.into(), Located::from);
        let slider =
            screen.element_at(from, Element::takes_touches).filter(|under| under.role == "slider");
        if from.is_within(unit / 3, to) {
            // On a slider it matters where the finger was.
            let at = slider.map_or_else(|| at(Element::takes_touches), |_| from.into());
            return if is_held { Self::LongPress(at) } else { Self::Tap(at) };
        }
        let (across, down) = (to.x - from.x, to.y - from.y);
        let (direction, units, origin) = if down.abs() > across.abs() {
            let list = at(|element| element.node.scrollable);
            (
                if down < 0 { Direction::Up } else { Direction::Down },
                (down.abs() + unit) / (2 * unit),
                list,
            )
        } else {
            (
                if across < 0 { Direction::Left } else { Direction::Right },
                (across.abs() + unit / 2) / unit,
                at(|_| true),
            )
        };
        let distance =
            [Distance::Short, Distance::Medium, Distance::Long][units.clamp(1, 3) as usize - 1];
        match origin.element.filter(|_| slider.is_none()) {
            Some(_) => Self::Swipe { from: origin, direction, distance },
            None => Self::Drag { from: from.into(), to: to.into() },
        }
    }
}
