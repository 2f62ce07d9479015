//! Votes as the numbers that a fit takes.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use viva_stats::{Contest, Contests, Tally};

use super::Settings;
use crate::votes::Vote;

/// With so many votes for each question, the question is the independent unit. Below it, the
/// difference is slight and not worth a far slower bootstrap.
const VOTES_PER_QUESTION: f64 = 1.1;

/// The rated votes, and their models in order of name.
pub(super) struct RatedVotes<'a> {
    pub models: Vec<&'a str>,
    indices: HashMap<&'a str, usize>,
    pub votes: Vec<(&'a Vote, f64)>,
}

impl<'a> RatedVotes<'a> {
    pub fn new(votes: Vec<(&'a Vote, f64)>) -> Self {
        let models = HashSet::<&str>::from_iter(
            votes.iter().flat_map(|(vote, _)| &vote.models).map(|name| &**name),
        );
        let models = Vec::from_iter(BTreeSet::from_iter(models));
        Self { indices: models.iter().copied().zip(0..).collect(), models, votes }
    }

    pub fn index(&self, model: &str) -> Option<usize> {
        self.indices.get(model).copied()
    }

    pub fn anchor(&self, settings: &Settings) -> Option<(usize, f64)> {
        let (model, rating) = settings.anchor.as_ref()?;
        Some((self.index(model)?, *rating))
    }

    fn contest(&self, &(vote, score): &(&Vote, f64)) -> Contest {
        let [first, second] =
            vote.models.each_ref().map(|name| self.index(name).unwrap_or_default());
        Contest { first, second, score, count: vote.count, ..Contest::default() }
    }

    fn of(&self, list: Vec<Contest>) -> Contests {
        Contests { players: self.models.len(), list }
    }

    /// An entry for each pair and result.
    pub fn summed(&self) -> Contests {
        let mut counts = BTreeMap::<_, u64>::new();
        for Contest { first, second, score, count, .. } in
            self.votes.iter().map(|vote| self.contest(vote))
        {
            let halves = (2.0 * if first < second { score } else { 1.0 - score }) as u8;
            *counts.entry((first.min(second), first.max(second), halves)).or_default() += count;
        }
        let contest = |((first, second, halves), count)| Contest {
            first,
            second,
            score: f64::from(halves) / 2.0,
            count,
            ..Contest::default()
        };
        self.of(counts.into_iter().map(contest).collect())
    }

    /// By time if every vote has one, and else as they were read.
    pub fn in_order(&self) -> Contests {
        let mut votes = Vec::from_iter(&self.votes);
        if votes.iter().all(|(vote, _)| vote.time.is_some()) {
            votes.sort_by(|left, right| {
                left.0.time.unwrap_or_default().total_cmp(&right.0.time.unwrap_or_default())
            });
        }
        self.of(votes.into_iter().map(|vote| self.contest(vote)).collect())
    }

    /// An entry for each vote, with its question and its style. `None` if neither matters.
    pub fn detailed(&self, settings: &Settings) -> Option<Contests> {
        let mut questions = HashMap::new();
        let mut cluster = |vote: &'a Vote| {
            let next = questions.len();
            Some(
                *questions
                    .entry(vote.question.as_deref().filter(|_| !settings.ignores_questions)?)
                    .or_insert(next),
            )
        };
        let clusters = Vec::from_iter(self.votes.iter().map(|(vote, _)| cluster(vote)));
        let is_clustered =
            clusters.iter().flatten().count() as f64 > VOTES_PER_QUESTION * questions.len() as f64;
        if !is_clustered && !settings.controls_style {
            return None;
        }
        let contest = |(vote, cluster): (&(&Vote, f64), Option<usize>)| {
            let styles = vote.0.styles.as_deref().filter(|_| settings.controls_style);
            let features =
                styles.map(|[first, second]| first.lead_over(*second).to_vec()).unwrap_or_default();
            Contest { features, cluster: cluster.filter(|_| is_clustered), ..self.contest(vote) }
        };
        let mut list = Vec::from_iter(self.votes.iter().zip(clusters).map(contest));
        standardise(&mut list);
        list.sort_by_key(|contest| contest.cluster);
        Some(self.of(list))
    }
}

/// A feature that never varies becomes 0.
fn standardise(list: &mut [Contest]) {
    for feature in 0..list.first().map_or(0, |contest| contest.features.len()) {
        let mut tally = Tally::default();
        list.iter().for_each(|contest| tally.add(contest.features[feature]));
        let (mean, deviation) = (tally.mean().unwrap_or_default(), tally.variance().sqrt());
        for value in list.iter_mut().map(|contest| &mut contest.features[feature]) {
            *value = if deviation > 1e-9 { (*value - mean) / deviation } else { 0.0 };
        }
    }
}
