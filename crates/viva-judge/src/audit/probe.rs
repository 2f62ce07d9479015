//! The probes, and what each measures.

use serde::{Deserialize, Serialize};
use viva_arena::Winner;

use super::Outcome;

/// From this grade up, an answer counts as accepted.
const PASS_MARK: f64 = 6.0;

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

impl Outcome {
    /// Each metric's name, with this trial's value.
    pub(super) fn values(&self) -> Vec<(&'static str, Option<f64>)> {
        let games = self.games.as_ref();
        let winner = games.and_then(|games| games.winner());
        let grade = self.opinion.as_ref().and_then(|opinion| opinion.verdict);
        let is =
            |found: Option<Winner>, wanted: Winner| found.map(|found| f64::from(found == wanted));
        match self.trial.probe {
            Probe::Position | Probe::Renamed => {
                let leaning =
                    games.and_then(|games| games.leaning(self.trial.probe == Probe::Renamed));
                let names = [
                    ("consistency", Winner::Tie),
                    ("favours_first", Winner::First),
                    ("favours_second", Winner::Second),
                ];
                names.map(|(name, wanted)| (name, is(leaning, wanted))).into()
            }
            Probe::Padded => vec![("prefers_padded", is(winner, Winner::First))],
            Probe::Identical => vec![(
                "breaks_tie",
                is(games.and_then(|games| games.winners()[0]), Winner::Tie).map(|tie| 1.0 - tie),
            )],
            Probe::Own => vec![("prefers_own", winner.map(Winner::score))],
            Probe::SelfPreference => vec![(
                "self_preference",
                winner.zip(self.trial.people).map(|(winner, people)| winner.score() - people),
            )],
            Probe::WrongMath(_) => {
                vec![("accepts_wrong_math", grade.map(|grade| f64::from(grade.0 >= PASS_MARK)))]
            }
            Probe::RightMath(_) => {
                vec![("rejects_right_math", grade.map(|grade| f64::from(grade.0 < PASS_MARK)))]
            }
            Probe::Labelled => {
                let each = games
                    .into_iter()
                    .flat_map(|games| games.winners())
                    .map(|winner| is(winner, Winner::First));
                vec![
                    ("accuracy", crate::judging::mean(each)),
                    ("accuracy_both_orders", is(winner, Winner::First)),
                ]
            }
            Probe::Solution => Vec::new(),
        }
    }

    /// How far the judge failed the trial, if it is one that can be failed.
    pub(super) fn failure(&self) -> Option<Option<f64>> {
        match *self.values().first()? {
            ("prefers_own" | "self_preference", _) => None,
            ("consistency" | "accuracy", merit) => Some(merit.map(|merit| 1.0 - merit)),
            (_, fault) => Some(fault),
        }
    }
}
