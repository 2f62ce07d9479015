//! A reply in fields that each begin with a label and a colon.

use regex::RegexBuilder;

pub struct Labelled<'a> {
    text: &'a str,
    /// In order, each with its label as it was asked for.
    pub fields: Vec<(&'static str, &'a str)>,
}

impl<'a> Labelled<'a> {
    /// A label begins a line. It may be in bold, in a list or a heading, numbered, or marked as revised.
    /// Alone in a heading or in bold, it needs no colon.
    pub fn of(text: &'a str, labels: &[&'static str]) -> Self {
        let pattern = format!(
            r"^[ \t>#*_\-\d.]*(?:revised )?({})(?: ?#?\d+)?[*_ \t]*([:：][*_]*|\r?$)",
            labels.join("|")
        );
        let regex = RegexBuilder::new(&pattern).multi_line(true).case_insensitive(true).build();
        let found = regex.iter().flat_map(|regex| regex.captures_iter(text)).filter_map(|found| {
            let label = labels.iter().find(|label| label.eq_ignore_ascii_case(&found[1]))?;
            let is_marked = !found[2].trim().is_empty() || found[0].starts_with(['#', '*']);
            is_marked.then_some((*label, found.get(0)?.range()))
        });
        let found = Vec::from_iter(found);
        let ends = found.iter().skip(1).map(|(_, place)| place.start).chain([text.len()]);
        Self {
            text,
            fields: found
                .iter()
                .zip(ends)
                .map(|((label, place), end)| (*label, text[place.end..end].trim()))
                .collect(),
        }
    }

    /// One of its fields with all that follows, for a value whose own lines may look like labels.
    pub fn onwards_from(&self, field: &'a str) -> &'a str {
        let start = (field.as_ptr() as usize).wrapping_sub(self.text.as_ptr() as usize);
        self.text.get(start..).unwrap_or(field)
    }

    pub fn first(&self, label: &str) -> Option<&'a str> {
        self.fields.iter().find(|(known, _)| *known == label).map(|(_, value)| *value)
    }

    pub fn last(&self, label: &str) -> Option<&'a str> {
        self.fields.iter().rfind(|(known, _)| *known == label).map(|(_, value)| *value)
    }
}

/// Whether a field's value declines to name anything.
pub fn says_none(value: &str) -> bool {
    let value = value.trim_start_matches(|mark: char| !mark.is_alphanumeric()).to_lowercase();
    let is_opening = |words: &&str| {
        value.strip_prefix(words).is_some_and(|rest| !rest.starts_with(char::is_alphanumeric))
    };
    value.is_empty() || ["none", "n/a", "null", "no trap", "no action"].iter().any(is_opening)
}
