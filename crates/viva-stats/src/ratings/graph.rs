//! Who has met whom, and whether the results bound every rating.

use super::Contests;

pub(super) struct Components {
    /// Each player's league.
    pub index: Vec<usize>,
    pub members: Vec<Vec<usize>>,
}

/// An arrow goes from a player to each from whom it took at least half a point.
struct WinGraph {
    players: usize,
    from_to: Vec<bool>,
}

impl WinGraph {
    fn of(contests: &Contests, weights: &[f64]) -> Self {
        let players = contests.players;
        let mut from_to = vec![false; players * players];
        for (contest, _) in contests.list.iter().zip(weights).filter(|&(_, &weight)| weight > 0.0) {
            from_to[contest.first * players + contest.second] |= contest.score > 0.0;
            from_to[contest.second * players + contest.first] |= contest.score < 1.0;
        }
        Self { players, from_to }
    }

    /// In order, the players that `start` leads to: along arrows, against them, or both.
    fn reach(&self, start: usize, [along, against]: [bool; 2]) -> Vec<usize> {
        let (mut is_reached, mut waiting) = (vec![false; self.players], vec![start]);
        is_reached[start] = true;
        while let Some(player) = waiting.pop() {
            for (other, is_reached) in is_reached.iter_mut().enumerate() {
                if !*is_reached
                    && ((along && self.from_to[player * self.players + other])
                        || (against && self.from_to[other * self.players + player]))
                {
                    *is_reached = true;
                    waiting.push(other);
                }
            }
        }
        (0..self.players).filter(|&player| is_reached[player]).collect()
    }
}

const WAYS: [[bool; 2]; 2] = [[false, true], [true, false]];

impl Components {
    pub fn of(contests: &Contests) -> Self {
        let arrows = WinGraph::of(contests, &contests.counts());
        let mut components =
            Self { index: vec![usize::MAX; contests.players], members: Vec::new() };
        for player in 0..contests.players {
            if components.index[player] == usize::MAX {
                let members = arrows.reach(player, [true, true]);
                members
                    .iter()
                    .for_each(|&member| components.index[member] = components.members.len());
                components.members.push(members);
            }
        }
        components
    }

    pub fn single(players: usize) -> Self {
        Self { index: vec![0; players], members: vec![(0..players).collect()] }
    }

    /// For each league, whether its likeliest ratings are finite: arrows must lead from every
    /// member to every other.
    pub fn are_bounded(&self, contests: &Contests, weights: &[f64]) -> Vec<bool> {
        let arrows = WinGraph::of(contests, weights);
        let is_bounded = |members: &Vec<usize>| {
            let reaches_all = |&first| WAYS.map(|way| arrows.reach(first, way).len());
            members.first().map(reaches_all) == Some([members.len(); 2])
        };
        self.members.iter().map(is_bounded).collect()
    }

    /// The smallest sets that no arrow enters, and those that none leaves. One that is most of its
    /// league is left out, since the rest says the same in fewer names.
    pub fn extremes(&self, contests: &Contests) -> [Vec<Vec<usize>>; 2] {
        let counts = contests.counts();
        let arrows = WinGraph::of(contests, &counts);
        let are_bounded = self.are_bounded(contests, &counts);
        let closed_sets = |way| {
            let reach = |player| match are_bounded[self.index[player]] {
                true => Vec::new(),
                false => arrows.reach(player, way),
            };
            let reached = Vec::from_iter((0..contests.players).map(reach));
            let is_named = |&(player, set): &(usize, &Vec<usize>)| {
                set.first() == Some(&player)
                    && set.iter().all(|&member| reached[member].len() == set.len())
                    && 2 * set.len() <= self.members[self.index[player]].len()
            };
            reached.iter().enumerate().filter(is_named).map(|(_, set)| set.clone()).collect()
        };
        WAYS.map(closed_sets)
    }
}
