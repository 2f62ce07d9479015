//! What an answer looks like, apart from what it says.

use std::sync::LazyLock;

use regex::Regex;
use viva_files::Cell;

pub(crate) const FEATURES: [&str; 4] = ["length", "headers", "lists", "bold"];

/// Its length in code points, and how many headers, list items and bold spans it has.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Style([f32; 4]);

fn compiled<const N: usize>(patterns: [&str; N]) -> Vec<Regex> {
    patterns.into_iter().filter_map(|pattern| Regex::new(pattern).ok()).collect()
}

impl Style {
    /// Of all that one model wrote in a conversation. Marks inside blocks of code do not count.
    pub fn of(answers: &[impl AsRef<str>]) -> Self {
        static CODE: LazyLock<Vec<Regex>> = LazyLock::new(|| compiled(["```([^`]*)```"]));
        static MARKS: LazyLock<[Vec<Regex>; 3]> = LazyLock::new(|| {
            [
                compiled([r"(?m)^#{1,6}\s"]),
                compiled([r"(?m)^\s*\d+\.\s", r"(?m)^\s*[-*+]\s"]),
                compiled([r"\*\*[^*\n]+\*\*", r"__[^_\n]+__"]),
            ]
        });
        let answers = Vec::from_iter(answers.iter().map(AsRef::as_ref));
        let length: usize = answers.iter().map(|answer| answer.chars().count()).sum();
        let prose = CODE
            .iter()
            .fold(answers.join("\n"), |text, code| code.replace_all(&text, "``````").into_owned());
        let count =
            |marks: &Vec<Regex>| marks.iter().map(|mark| mark.find_iter(&prose).count()).sum();
        let [headers, lists, bold] = MARKS.each_ref().map(count);
        Self([length, headers, lists, bold].map(|count| count as f32))
    }

    /// From FastChat's `conv_metadata`, whose length is in tokens.
    pub(crate) fn of_metadata(metadata: &Cell, side: &str) -> Option<Self> {
        let count = |name: String| match metadata.field(&name)? {
            Cell::Map(kinds) => kinds.iter().map(|(_, count)| count.number()).sum(),
            count => count.number(),
        };
        let mark = |mark: &str| count(format!("{mark}_count_{side}"));
        let length = count(format!("sum_assistant_{side}_tokens"))?;
        let counts = [length, mark("header")?, mark("list")?, mark("bold")?];
        counts
            .iter()
            .all(|count| (0.0..1e12).contains(count))
            .then(|| Self(counts.map(|count| count as f32)))
    }

    /// For each feature, how much more of it this has than the other, from -1 to 1.
    pub fn lead_over(self, other: Self) -> [f64; 4] {
        std::array::from_fn(|feature| {
            let [own, other] = [self, other].map(|style| f64::from(style.0[feature]));
            (own - other) / (own + other + 1.0)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Style;

    #[test]
    fn marks_count_outside_code_and_length_is_in_code_points() {
        let first = "# 水\n####### no\n1. **a** __b__\n  - c\n-d\n```\n# comment\n- **e**\n```";
        assert_eq!(Style::of(&[first, "* f"]), Style([67.0, 1.0, 3.0, 2.0]));
    }
}
