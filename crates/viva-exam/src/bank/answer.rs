//! Which option an answer means. `2` may be an option's text, the second or the third, so each
//! table's rows are weighed together, and a row that stays in doubt is refused.

use rayon::prelude::*;

use super::draft::Draft;
use crate::wording::{folded, normalised};

/// A reading prevails over another if it alone explains this many times as many rows.
const MARGIN: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AnswerFormat {
    Text,
    Letter,
    /// A position, with the first option as 0.
    From0,
    /// A position, with the first option as 1.
    From1,
}

use AnswerFormat::{From0, From1, Letter, Text};

const FORMATS: [AnswerFormat; 4] = [Text, Letter, From0, From1];

impl AnswerFormat {
    fn flag(self) -> &'static str {
        match self {
            Text => "--answer-format text",
            Letter => "--answer-format letter",
            From0 => "--answer-format from-0",
            From1 => "--answer-format from-1",
        }
    }

    /// The option that the answer names, if it is written this way.
    fn read(self, draft: &Draft) -> Option<usize> {
        let index = match self {
            Text => by_text(&draft.answer, &draft.options),
            Letter => letter(&draft.answer).or_else(|| letter_and_text(draft)),
            From0 => number(&draft.answer),
            From1 => number(&draft.answer)?.checked_sub(1),
        }?;
        draft.options.get(index).is_some_and(|option| !option.is_empty()).then_some(index)
    }
}

fn by_text(answer: &str, options: &[String]) -> Option<usize> {
    options.iter().position(|option| option == answer).or_else(|| {
        let wanted = normalised(answer);
        let is_alike = |index: &usize| {
            let spellings =
                [Some(options[*index].as_str()), without_letter(&options[*index], *index)];
            !wanted.is_empty()
                && spellings.into_iter().flatten().any(|option| normalised(option) == wanted)
        };
        let mut alike = (0..options.len()).filter(is_alike);
        let first = alike.next()?;
        alike.all(|other| options[other] == options[first]).then_some(first)
    })
}

/// A letter or a number without the words and brackets round it, as in `Option (b)`.
fn bare_mark(answer: &str) -> Option<String> {
    let answer = folded(Some(answer).filter(|answer| answer.len() <= 12)?);
    let word = ["option", "choice", "answer", "选项", "选"]
        .iter()
        .find_map(|word| answer.strip_prefix(word));
    Some(
        word.unwrap_or(&answer)
            .trim_start_matches([' ', '(', '['])
            .trim_end_matches([')', ']', '.', '、', '。'])
            .to_owned(),
    )
}

fn letter(answer: &str) -> Option<usize> {
    match bare_mark(answer)?.as_bytes() {
        [letter @ b'a'..=b'z'] => Some(usize::from(letter - b'a')),
        _ => None,
    }
}

fn number(answer: &str) -> Option<usize> {
    let mark = bare_mark(answer)?;
    let (whole, decimals) = mark.split_once(['.', ',']).unwrap_or((&mark, ""));
    whole.parse().ok().filter(|_| decimals.len() < 3 && decimals.bytes().all(|digit| digit == b'0'))
}

/// `B. Paris`, where the second option is `Paris`.
fn letter_and_text(draft: &Draft) -> Option<usize> {
    let agrees = |index: &usize| {
        without_letter(&draft.answer, *index)
            .is_some_and(|text| normalised(text) == normalised(&draft.options[*index]))
    };
    (0..draft.options.len()).find(agrees)
}

/// What follows the letter of option `index` in texts such as `B. Paris` or `(b) Paris`.
pub(super) fn without_letter(text: &str, index: usize) -> Option<&str> {
    let letter = ('A'..='Z').nth(index)?;
    let rest =
        text.trim_start_matches(['(', '（']).strip_prefix([letter, letter.to_ascii_lowercase()])?;
    Some(rest.strip_prefix(['.', ')', '）', '．', '、', ':', '：'])?.trim_start())
        .filter(|rest| !rest.is_empty())
}

/// What a table's rows together say of how its answers are written.
pub(super) struct AnswerReader {
    forced: Option<AnswerFormat>,
    /// How many rows the first format explains and the second does not.
    alone: [[usize; 4]; 4],
}

impl AnswerReader {
    pub fn new(drafts: &[Draft], forced: Option<AnswerFormat>) -> Self {
        let mut alone = [[0; 4]; 4];
        let explained = |draft| FORMATS.map(|format| format.read(draft).is_some());
        for explains in drafts.par_iter().map(explained).collect::<Vec<_>>() {
            for (counts, first) in alone.iter_mut().zip(explains) {
                counts
                    .iter_mut()
                    .zip(explains)
                    .for_each(|(count, second)| *count += usize::from(first && !second));
            }
        }
        Self { forced, alone }
    }

    fn prevails(
        &self,
        format: AnswerFormat,
        rival: AnswerFormat,
        convention: Option<AnswerFormat>,
    ) -> bool {
        let (ours, theirs) = (
            self.alone[format as usize][rival as usize],
            self.alone[rival as usize][format as usize],
        );
        // Numbered columns say where counting starts, but not that a number is a position.
        let convention = convention
            .filter(|&convention| convention != From1 || (format != Text && rival != Text));
        if convention == Some(format) {
            ours >= theirs
        } else {
            ours > MARGIN * (theirs + usize::from(convention == Some(rival)))
        }
    }

    /// The right option's index, and the format in which the answer was read.
    pub fn resolve(&self, draft: &Draft) -> Result<(usize, AnswerFormat), String> {
        if let Some(format) =
            self.forced.or(draft.convention.filter(|&convention| convention == Text))
        {
            let wrong = || {
                format!(
                    "the answer \"{}\" names no option under {}. Correct one of them",
                    shortened(&draft.answer),
                    format.flag()
                )
            };
            return format.read(draft).map(|index| (index, format)).ok_or_else(wrong);
        }
        let prevails = |format, rival| self.prevails(format, rival, draft.convention);
        let has_option = |like: fn(&str) -> bool| {
            let mentions = |option: &str| {
                option
                    .split(|character: char| !character.is_ascii_alphanumeric())
                    .any(|word| word == draft.answer)
            };
            draft.options.iter().any(|option| like(option) || mentions(option))
        };
        // In a table that gives texts, "4" among 1, 2, 3 and 5, or beside "4 m", is a slip.
        let may_be_text = |format: AnswerFormat| {
            self.alone[Text as usize][format as usize] > 0 && !prevails(format, Text)
        };
        let is_ruled_out = |format| match format {
            Text => false,
            Letter => may_be_text(format) && has_option(|option| letter(option).is_some()),
            From0 | From1 => {
                prevails(if format == From0 { From1 } else { From0 }, format)
                    || may_be_text(format) && has_option(|option| option.parse::<f64>().is_ok())
            }
        };
        let readings: Vec<(usize, AnswerFormat)> = FORMATS
            .into_iter()
            .filter_map(|format| Some((format.read(draft)?, format)))
            .filter(|&(_, format)| !is_ruled_out(format))
            .collect();
        let is_settled = |&&(index, format): &&(usize, AnswerFormat)| {
            let knows_its_start = !matches!(format, From0 | From1)
                || prevails(From0, From1)
                || prevails(From1, From0);
            knows_its_start
                && readings.iter().all(|&(other, rival)| {
                    draft.options[other] == draft.options[index] || prevails(format, rival)
                })
        };
        readings.iter().find(is_settled).copied().ok_or_else(|| unsettled(draft, &readings))
    }
}

fn unsettled(draft: &Draft, readings: &[(usize, AnswerFormat)]) -> String {
    let answer = shortened(&draft.answer);
    let meanings: Vec<String> = readings
        .iter()
        .map(|&(index, format)| {
            format!("\"{}\" ({})", shortened(&draft.options[index]), format.flag())
        })
        .collect();
    let mut letters = draft.answer.chars().filter(|character| !" ,;&、，和".contains(*character));
    let is_several = letters.clone().count() > 1
        && letters.all(|letter| ('A'..='Z').take(draft.options.len()).any(|own| own == letter));
    match &meanings[..] {
        [] if is_several => format!(
            "the answer \"{answer}\" names several options, and an exam takes one. Rewrite or remove the question"
        ),
        [] => format!(
            "the answer \"{answer}\" matches none of the options. Give the right option's text or letter, or set --answer-format"
        ),
        [meaning] => format!(
            "the answer \"{answer}\" may mean {meaning}, but other rows count from another start. Settle it with that flag"
        ),
        _ => format!(
            "the answer \"{answer}\" is ambiguous: it could mean {}. Settle it with one of these flags",
            meanings.join(" or ")
        ),
    }
}

pub(super) fn shortened(text: &str) -> String {
    text.char_indices()
        .nth(60)
        .map_or_else(|| text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}
