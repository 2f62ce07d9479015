//! Who met whom, and how it ended.

/// One or more contests that are alike in every way.
#[derive(Clone, Debug, Default)]
pub struct Contest {
    pub first: usize,
    pub second: usize,
    /// The first player's: 1 for a win, ½ for a tie, 0 for a loss.
    pub score: f64,
    pub count: u64,
    /// What besides strength may favour the first player. Every contest has as many.
    pub features: Vec<f64>,
    /// Neighbours with the same cluster are not independent of each other.
    pub cluster: Option<usize>,
}

pub struct Contests {
    pub players: usize,
    pub list: Vec<Contest>,
}
