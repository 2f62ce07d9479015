//! A reply in fields that each begin with a label and a colon.

use regex::RegexBuilder;

use crate::ask::Unreadable;
use crate::cues::{is_supposed, retraction_in};

pub struct Labelled<'a> {
    text: &'a str,
    /// In order, each with its label as it was asked for.
    pub fields: Vec<(&'static str, &'a str)>,
}

impl<'a> Labelled<'a> {
    /// A label begins a line. It may be in bold, in a list, a heading, a table or a tag, numbered, or
    /// marked as final or revised. Alone in a heading or in bold, it needs no colon.
    pub fn of(text: &'a str, labels: &[&'static str]) -> Self {
        let spellings =
            Vec::from_iter(labels.iter().map(|label| label.replace(' ', r"[ _\u{a0}]")));
        let pattern = format!(
            r"^[ \t>#*_•|\-\d.]*(<)?(?:(?:final|revised|corrected|updated) )??({})(?: ?#?\d+)?(?: \([^()\n]*\))?[*_ \t]*([:：|>][*_]*|\r?$)",
            spellings.join("|")
        );
        let regex = RegexBuilder::new(&pattern).multi_line(true).case_insensitive(true).build();
        let found = regex.iter().flat_map(|regex| regex.captures_iter(text)).filter_map(|found| {
            let name = found[2].replace(['_', '\u{a0}'], " ");
            let label = labels.iter().find(|label| label.eq_ignore_ascii_case(&name))?;
            let mark = found[3].trim().chars().next();
            let is_marked = match mark {
                Some('>') => found.get(1).is_some(),
                Some(_) => true,
                None => found[0].starts_with(['#', '*']),
            };
            is_marked.then_some((*label, found.get(0)?.range(), mark))
        });
        let found = Vec::from_iter(found);
        let ends = found.iter().skip(1).map(|(_, place, _)| place.start).chain([text.len()]);
        let field = |((label, place, mark), end): (&(_, std::ops::Range<usize>, _), usize)| {
            let value = &text[place.end..end];
            let value = match mark {
                Some('>') => value.rsplit_once("</").map(|(inside, _)| inside),
                Some('|') => value.split('|').next(),
                _ => None,
            }
            .unwrap_or(value);
            (*label, value.trim())
        };
        Self { text, fields: found.iter().zip(ends).map(field).collect() }
    }

    /// The first line of a label's last field. An error if the reply goes back on it afterwards,
    /// without giving the field again.
    pub fn concluded(&self, label: &str) -> Result<Option<&'a str>, Unreadable> {
        let Some(field) = self.last(label) else { return Ok(None) };
        let line = field.lines().find(|line| line.contains(char::is_alphanumeric));
        let after = &field[line.map_or(0, |line| offset(field, line) + line.len())..];
        let restates = self.onwards_from(after).to_lowercase().contains(&label.to_lowercase());
        match retraction_in(after).is_some()
            || (restates && label.contains(' '))
            || self.is_contested(label, field)
        {
            true => Err(format!("it goes back on its {label}").into()),
            false => Ok(line),
        }
    }

    /// Whether `last` is given for comparison, or as what might have been, after another value.
    fn is_contested(&self, label: &str, last: &'a str) -> bool {
        let mut own =
            self.fields.iter().rev().filter(|(known, _)| *known == label).map(|(_, value)| *value);
        let word = |value: &'a str| {
            value.split(|mark: char| !mark.is_alphanumeric()).find(|word| !word.is_empty())
        };
        own.nth(1).is_some_and(|earlier| {
            let between = &self.text[offset(self.text, earlier)..offset(self.text, last)];
            word(earlier) != word(last) && is_supposed(between) && retraction_in(between).is_none()
        })
    }

    /// Without the drafts of a step: a `step` field that the reply takes back and gives anew, before
    /// any `result` field, which would make the next one a later step.
    pub fn without_drafts(mut self, step: &str, result: &str) -> Self {
        let mut steps = (0..self.fields.len()).filter(|&index| self.fields[index].0 == step);
        let Some(mut kept) = steps.next() else { return self };
        let first = kept;
        for next in steps {
            let [start, end] = [kept, next].map(|index| offset(self.text, self.fields[index].1));
            let has_result = self.fields[kept..next].iter().any(|(label, _)| *label == result);
            let between = &self.text[start..end];
            let heading = between.rsplit('\n').next().unwrap_or_default().to_lowercase();
            let is_revised =
                ["final", "revised", "corrected"].iter().any(|it| heading.contains(it));
            if has_result || !(is_revised || retraction_in(between).is_some()) {
                break;
            }
            kept = next;
        }
        self.fields.drain(first..kept);
        self
    }

    /// One of its fields with all that follows, for a value whose own lines may look like labels.
    pub fn onwards_from(&self, field: &'a str) -> &'a str {
        self.text.get(offset(self.text, field)..).unwrap_or(field)
    }

    pub fn first(&self, label: &str) -> Option<&'a str> {
        self.fields.iter().find(|(known, _)| *known == label).map(|(_, value)| *value)
    }

    pub fn last(&self, label: &str) -> Option<&'a str> {
        self.fields.iter().rfind(|(known, _)| *known == label).map(|(_, value)| *value)
    }
}

/// Where `part`, a slice of `text`, begins.
fn offset(text: &str, part: &str) -> usize {
    (part.as_ptr() as usize).wrapping_sub(text.as_ptr() as usize)
}

/// Whether a field's value declines to name anything.
pub fn says_none(value: &str) -> bool {
    let value = value.trim_start_matches(|mark: char| !mark.is_alphanumeric()).to_lowercase();
    let is_opening = |words: &&str| {
        value.strip_prefix(words).is_some_and(|rest| !rest.starts_with(char::is_alphanumeric))
    };
    value.is_empty() || ["none", "n/a", "null", "no trap", "no action"].iter().any(is_opening)
}
