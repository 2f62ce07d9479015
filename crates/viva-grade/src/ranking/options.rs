//! Options, by their numbers and by their texts.

use std::collections::HashSet;

use regex::Captures;

use crate::plain::plain_words;

pattern!(NUMBER, r"[0-9]+");
pattern!(NUMBER_WITH_TEXT, r"([0-9]+)(?:\s*\(([^()\n]+)\)|[.):]\s*([^,;>\n]+))");

/// Each once, in order.
pub(super) fn distinct(indices: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut seen = HashSet::new();
    indices.filter(|&index| seen.insert(index)).collect()
}

fn index(number: &str, count: usize) -> Option<usize> {
    number.parse::<usize>().ok()?.checked_sub(1).filter(|&index| index < count)
}

/// Of the numbers in `text` that belong to one of so many options.
pub(super) fn indices(text: &str, count: usize) -> Vec<usize> {
    distinct(NUMBER.find_iter(text).filter_map(|number| index(number.as_str(), count)))
}

pub(super) struct Options(Vec<String>);

impl Options {
    pub fn new(options: &[String]) -> Self {
        let plain =
            |option: &String| bare(&plain_words(option).replace(['"', '\''], "")).to_owned();
        Self(options.iter().map(plain).collect())
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn by_number(&self, number: &str) -> Option<usize> {
        index(number, self.len())
    }

    pub fn by_text(&self, text: &str) -> Option<usize> {
        self.0.iter().position(|option| !option.is_empty() && option == bare(text))
    }

    /// One option's text, or a list of such.
    pub fn by_texts(&self, text: &str) -> Option<Vec<usize>> {
        let parts = text.split([',', '>']).filter(|part| !part.trim().is_empty());
        let listed = || parts.map(|part| self.by_text(part)).collect::<Option<Vec<_>>>();
        let found = self.by_text(text).map(|only| vec![only]).or_else(listed)?;
        Some(distinct(found.into_iter())).filter(|found| !found.is_empty())
    }

    /// The longest option with which `text` begins.
    pub fn quoted(&self, text: &str) -> Option<usize> {
        let is_quoted = |&option: &usize| {
            let after = text.strip_prefix(&self.0[option]).filter(|_| !self.0[option].is_empty());
            after.is_some_and(|after| !after.starts_with(|mark: char| mark.is_ascii_alphanumeric()))
        };
        (0..self.len()).filter(is_quoted).max_by_key(|&option| self.0[option].len())
    }

    /// `3 (Rome), 1. Oslo` as `3, 1`.
    pub fn without_texts(&self, line: &str) -> String {
        let bare = |found: &Captures<'_>| {
            let text = found.get(2).or(found.get(3)).and_then(|text| self.by_text(text.as_str()));
            let is_own = text.is_some() && text == self.by_number(&found[1]);
            found[usize::from(is_own)].to_owned()
        };
        NUMBER_WITH_TEXT.replace_all(line, bare).into_owned()
    }
}

fn bare(text: &str) -> &str {
    text.trim().trim_end_matches(['.', '。'])
}
