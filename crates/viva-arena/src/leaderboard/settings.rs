//! How votes are rated, and why they may not be.

use viva_stats::Intervals;

/// The time to fit grows with the cube of the number.
pub(super) const MAX_MODELS: usize = 1000;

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
