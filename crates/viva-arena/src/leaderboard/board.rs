//! One leaderboard.

use std::collections::BTreeMap;

use viva_stats::{Contest, Contests, Estimate, Intervals, online_elo};

use super::contests::RatedVotes;
use super::row::Row;
use super::{MAX_MODELS, RankError, Settings, warnings};
use crate::style::FEATURES;
use crate::votes::Vote;

/// Weighing unrated battles takes two fits for each model.
const MOST_TO_WEIGH: usize = 100;

pub struct Leaderboard {
    /// Best first, and the largest group first.
    pub rows: Vec<Row>,
    /// In logits for a standard deviation of the feature.
    pub coefficients: Vec<(&'static str, Estimate)>,
    pub method: String,
    pub rated: u64,
    /// How many votes are not rated, for each reason.
    pub unrated: BTreeMap<String, u64>,
    pub warnings: Vec<String>,
}

fn score(vote: &Vote, settings: &Settings) -> Result<f64, String> {
    match &vote.winner {
        Err(reason) => Err(reason.to_string()),
        Ok(_) if settings.controls_style && vote.styles.is_none() => {
            Err("no text for style control".to_owned())
        }
        Ok(winner) => Ok(winner.score()),
    }
}

impl Leaderboard {
    pub fn of(votes: &[&Vote], settings: &Settings) -> Result<Self, RankError> {
        let (mut rated, mut unrated, mut unrated_of) =
            (Vec::new(), BTreeMap::new(), BTreeMap::<&str, u64>::new());
        for &vote in votes {
            match score(vote, settings) {
                Ok(score) => rated.push((vote, score)),
                Err(reason) => {
                    *unrated.entry(reason).or_default() += vote.count;
                    vote.models
                        .iter()
                        .filter(|_| settings.names_unrated)
                        .for_each(|model| *unrated_of.entry(model).or_default() += vote.count);
                }
            }
        }
        let field = RatedVotes::new(rated);
        if field.models.len() > MAX_MODELS {
            return Err(RankError::TooMany(field.models.len()));
        }
        if settings.elo.is_some() && votes.iter().any(|vote| vote.count > 1) {
            return Err(RankError::Unordered);
        }
        let (summed, detailed) = (field.summed(), field.detailed(settings));
        let contests = detailed.as_ref().unwrap_or(&summed);
        let ratings = contests.rate(settings.intervals, field.anchor(settings));
        let elo = settings.elo.map(|seed| online_elo(&field.in_order(), seed));

        let mut order = Vec::from_iter(0..field.models.len());
        order.sort_by(|&left, &right| {
            ratings.players[right].value.total_cmp(&ratings.players[left].value)
        });
        let size = |league: usize| ratings.league.iter().filter(|&&other| other == league).count();
        order.sort_by_cached_key(|&player| {
            (usize::MAX - size(ratings.league[player]), ratings.league[player])
        });
        let mut leagues = Vec::from_iter(order.iter().map(|&player| ratings.league[player]));
        leagues.dedup();
        let results = results(&summed);
        let row = |&player: &usize| Row {
            model: field.models[player].to_owned(),
            rating: ratings.players[player],
            places: ratings.places(player),
            group: 1 + leagues
                .iter()
                .take_while(|&&league| league != ratings.league[player])
                .count(),
            results: order.iter().map(|&rival| results[player][rival]).collect(),
            elo: elo.as_ref().map(|elo| elo[player]),
            unrated: unrated_of.get(field.models[player]).copied().unwrap_or_default(),
            unrated_range: None,
        };
        let rows = Vec::from_iter(order.iter().map(row));
        let never_rated =
            Vec::from_iter(unrated_of.into_keys().filter(|model| field.index(model).is_none()));
        Ok(Self {
            warnings: warnings::of(&field.models, &ratings, &rows, &never_rated),
            rows,
            coefficients: FEATURES.into_iter().zip(ratings.coefficients).collect(),
            method: method(contests, settings),
            rated: summed.list.iter().map(|contest| contest.count).sum(),
            unrated,
        })
    }

    /// Works out how far each model's unrated battles could move it.
    pub(super) fn weigh_unrated(&mut self, votes: &[Vote], settings: &Settings) {
        if settings.controls_style || self.unrated.is_empty() || self.rows.len() > MOST_TO_WEIGH {
            return;
        }
        let field =
            RatedVotes::new(votes.iter().filter_map(|vote| Some((vote, vote.score()?))).collect());
        let (summed, mut missing) = (field.summed(), BTreeMap::<_, u64>::new());
        for vote in votes.iter().filter(|vote| vote.winner.is_err()) {
            if let [Some(first), Some(second)] =
                vote.models.each_ref().map(|model| field.index(model))
                && first != second
            {
                *missing.entry((first, second)).or_default() += vote.count;
                *missing.entry((second, first)).or_default() += vote.count;
            }
        }
        for row in self.rows.iter_mut().filter(|row| row.unrated > 0) {
            let Some(player) = field.index(&row.model) else { continue };
            let had_it_scored = |score: f64| {
                let own = missing.range((player, 0)..(player + 1, 0));
                let added = own.map(|(&(first, second), &count)| Contest {
                    first,
                    second,
                    score,
                    count,
                    ..Contest::default()
                });
                let list = summed.list.iter().cloned().chain(added).collect();
                let contests = Contests { players: summed.players, list };
                contests.rate(Intervals::Sandwich, field.anchor(settings)).players[player].value
            };
            let [lost, won] = [0.0, 1.0].map(had_it_scored);
            row.unrated_range = Some([lost.min(row.rating.value), won.max(row.rating.value)]);
        }
    }
}

pub(super) fn results(summed: &Contests) -> Vec<Vec<[u64; 3]>> {
    let mut results = vec![vec![[0; 3]; summed.players]; summed.players];
    for &Contest { first, second, score, count, .. } in &summed.list {
        let column = |score: f64| if score == 0.5 { 2 } else { usize::from(score == 0.0) };
        results[first][second][column(score)] += count;
        results[second][first][column(1.0 - score)] += count;
    }
    results
}

fn method(contests: &Contests, settings: &Settings) -> String {
    let style = if settings.controls_style { " with style control" } else { "" };
    let intervals =
        if settings.intervals == Intervals::Sandwich { "sandwich" } else { "bootstrap" };
    let is_clustered = contests.list.iter().any(|contest| contest.cluster.is_some());
    format!(
        "Bradley-Terry{style}, {intervals} intervals over {}",
        if is_clustered { "questions" } else { "votes" }
    )
}
