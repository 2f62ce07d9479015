//! Ratings from votes: overall, and within each category and language.

mod board;
mod contests;
mod report;
mod row;
mod settings;
mod warnings;

use std::collections::BTreeMap;

pub use self::board::Leaderboard;
pub use self::row::Row;
use self::settings::MAX_MODELS;
pub use self::settings::{RankError, Settings};
use crate::votes::Vote;

/// Of each dimension, the largest.
const MAX_SLICES: usize = 40;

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
