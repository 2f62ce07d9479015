//! The one reader of models' replies, and the one loop for asking again. A reply that could be read
//! in two ways is never guessed at.

/// Defines a regular expression. Its source may name constants in braces.
macro_rules! pattern {
    ($name:ident, $source:tt) => {
        static $name: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| crate::compiled(&format!($source)));
    };
}

mod answer;
mod ask;
mod cues;
mod json;
mod labels;
mod plain;
pub mod ranking;
mod value;
pub mod verdict;

pub use answer::answer_text;
pub use ask::{Asked, Retry, Unread, Unreadable, ask, fields_schema};
pub use json::first_object;
pub use labels::{Labelled, says_none};
pub use value::{number_up_to, word_among};

#[expect(clippy::expect_used, reason = "the patterns are constants, and tests compile them")]
fn compiled(source: &str) -> regex::Regex {
    regex::Regex::new(source).expect("a valid pattern")
}
