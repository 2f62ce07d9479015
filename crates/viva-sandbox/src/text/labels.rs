//! A reply in fields that each begin with a label and a colon.

use regex::RegexBuilder;

pub(crate) struct Labelled<'a> {
    /// In order, each with its label as it was asked for.
    pub fields: Vec<(&'static str, &'a str)>,
}

impl<'a> Labelled<'a> {
    /// A label begins a line. It may be in bold, in a list or a heading, numbered, or marked as revised.
    pub fn of(text: &'a str, labels: &[&'static str]) -> Self {
        let pattern = format!(
            r"^[ \t>#*_\-\d.]*(?:revised )?({})(?: ?#?\d+)?[*_ \t]*[:：][*_]*",
            labels.join("|")
        );
        let regex = RegexBuilder::new(&pattern).multi_line(true).case_insensitive(true).build();
        let found = regex.iter().flat_map(|regex| regex.captures_iter(text)).filter_map(|found| {
            let label = labels.iter().find(|label| label.eq_ignore_ascii_case(&found[1]))?;
            Some((*label, found.get(0)?.range()))
        });
        let found = Vec::from_iter(found);
        let ends = found.iter().skip(1).map(|(_, place)| place.start).chain([text.len()]);
        Self {
            fields: found
                .iter()
                .zip(ends)
                .map(|((label, place), end)| (*label, text[place.end..end].trim()))
                .collect(),
        }
    }

    pub fn first(&self, label: &str) -> Option<&'a str> {
        self.fields.iter().find(|(known, _)| *known == label).map(|(_, value)| *value)
    }

    pub fn last(&self, label: &str) -> Option<&'a str> {
        self.fields.iter().rfind(|(known, _)| *known == label).map(|(_, value)| *value)
    }
}
