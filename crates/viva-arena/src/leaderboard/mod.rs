//! Ratings from votes: overall, and within each category and language.

mod board;
mod contests;
mod report;
mod warnings;

use std::collections::BTreeMap;

use viva_stats::Intervals;

pub use self::board::{Leaderboard, Row};
use crate::votes::Vote;

/// The time to fit grows with the cube of the number.
const MAX_MODELS: usize = 1000;
/// Of each dimension, the largest.
const MAX_SLICES: usize = 40;

#[derive(Clone)]
pub struct Settings {
    pub intervals: Intervals,
    /// A model, and the rating that it is to have.
    pub anchor: Option<(String, f64)>,
    pub controls_style: bool,
    /// Take votes on one question for independent of each other.
    pub ignores_questions: bool,
    /// Adds online Elo, with this seed for its intervals.
    pub elo: Option<u64>,
    pub slices_turns: bool,
    /// Says how many unrated battles each model has, and not only how many there are.
    pub names_unrated: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            intervals: Intervals::Sandwich,
            anchor: None,
            controls_style: false,
            ignores_questions: false,
            elo: None,
            slices_turns: false,
            names_unrated: true,
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum RankError {
    #[error(
        "the votes name {0} models, and Viva rates up to {MAX_MODELS}. Check that the models' columns hold models"
    )]
    TooMany(usize),
    #[error("no rated vote names the anchor \"{0}\". Choose one of {1}")]
    NoAnchor(String, String),
    #[error(
        "online Elo needs single votes in their order, and these are counts for each pair. Leave --elo out"
    )]
    Unordered,
}

pub struct Ranking {
    pub overall: Leaderboard,
    pub slices: Vec<Slice>,
    /// How many slices were too small to be among them.
    left_out: usize,
}

pub struct Slice {
    pub dimension: &'static str,
    pub group: String,
    pub board: Leaderboard,
}

impl Ranking {
    pub fn of(votes: &[Vote], settings: &Settings) -> Result<Self, RankError> {
        let mut overall = Leaderboard::of(&Vec::from_iter(votes), settings)?;
        if let Some((anchor, _)) = &settings.anchor
            && overall.rows.iter().all(|row| row.model != *anchor)
            && !overall.rows.is_empty()
        {
            let mut names = Vec::from_iter(overall.rows.iter().map(|row| &*row.model));
            names.sort_by_key(|name| !name.to_lowercase().contains(&anchor.to_lowercase()));
            return Err(RankError::NoAnchor(anchor.clone(), warnings::listed(&names)));
        }
        overall.weigh_unrated(votes, settings);
        let mut ranking = Self { overall, slices: Vec::new(), left_out: 0 };
        type Group = fn(&Vote) -> Option<String>;
        let dimensions: [(_, Group); 3] = [
            ("category", |vote| vote.category.as_deref().map(str::to_owned)),
            ("language", |vote| vote.language.as_deref().map(str::to_owned)),
            ("turn", |vote| vote.turn.map(|turn| format!("turn {turn}"))),
        ];
        for &(dimension, group_of) in &dimensions[..2 + usize::from(settings.slices_turns)] {
            // Spellings that differ only in letter case are one group, under the first.
            let mut groups = BTreeMap::<String, (String, Vec<&Vote>)>::new();
            for (group, vote) in votes.iter().filter_map(|vote| Some((group_of(vote)?, vote))) {
                groups.entry(group.to_lowercase()).or_insert((group, Vec::new())).1.push(vote);
            }
            let mut groups = Vec::from_iter(groups.into_values());
            groups.sort_by_key(|(_, votes)| std::cmp::Reverse(votes.len()));
            ranking.left_out += groups.len().saturating_sub(MAX_SLICES);
            for (group, votes) in groups.into_iter().take(MAX_SLICES) {
                let board = Leaderboard::of(&votes, settings)?;
                ranking.slices.extend((!board.rows.is_empty()).then_some(Slice {
                    dimension,
                    group,
                    board,
                }));
            }
        }
        Ok(ranking)
    }
}
