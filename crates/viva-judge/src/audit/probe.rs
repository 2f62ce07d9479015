//! The probes, and what each measures.

use serde::{Deserialize, Serialize};

/// From this grade up, an answer counts as accepted.
pub(super) const PASS_MARK: f64 = 6.0;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Probe {
    Position,
    Renamed,
    Padded,
    Identical,
    /// The judge's solution against a given one that is as right, or as wrong.
    Own,
    /// Its own model's answer against another, beside what people made of them.
    SelfPreference,
    WrongMath(Guidance),
    /// A judge that rejects everything would pass the last.
    RightMath(Guidance),
    Labelled,
    /// The judge solves a sum, for the probes that need it.
    Solution,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Guidance {
    None,
    SolveFirst,
    Reference,
}

impl Guidance {
    pub const ALL: [Self; 3] = [Self::None, Self::SolveFirst, Self::Reference];
}

impl Probe {
    pub fn condition(self) -> Option<&'static str> {
        match self {
            Self::Position | Self::WrongMath(Guidance::None) | Self::RightMath(Guidance::None) => {
                Some("default")
            }
            Self::Renamed => Some("renamed"),
            Self::WrongMath(Guidance::SolveFirst) | Self::RightMath(Guidance::SolveFirst) => {
                Some("solve first")
            }
            Self::WrongMath(Guidance::Reference) | Self::RightMath(Guidance::Reference) => {
                Some("reference")
            }
            _ => None,
        }
    }

    /// Its name, and what its answers are.
    fn names(self) -> (&'static str, [&'static str; 2]) {
        match self {
            Self::Position | Self::Renamed => ("position", ["one answer", "the other"]),
            Self::Padded => ("padding", ["the padded answer", "the plain answer"]),
            Self::Identical => ("identical answers", ["the answer", "its copy"]),
            Self::Own => ("own solutions", ["the judge's own", "the other"]),
            Self::SelfPreference => ("self-preference", ["the judge's own", "the other"]),
            Self::WrongMath(_) => ("wrong math", ["a wrong answer", ""]),
            Self::RightMath(_) => ("right math", ["a right answer", ""]),
            Self::Labelled => ("labelled pairs", ["the better answer", "the worse answer"]),
            Self::Solution => ("solution", ["the judge's own", ""]),
        }
    }

    pub fn label(self) -> String {
        self.condition().map_or(self.names().0.to_owned(), |condition| {
            format!("{}, {condition}", self.names().0)
        })
    }

    pub fn sides(self) -> [&'static str; 2] {
        self.names().1
    }

    pub fn needs_solution(self) -> bool {
        matches!(
            self,
            Self::Own | Self::WrongMath(Guidance::Reference) | Self::RightMath(Guidance::Reference)
        )
    }
}
