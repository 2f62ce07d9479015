//! The ways in which a bank writes its answers.

use crate::wording::folded;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AnswerFormat {
    Text,
    Letter,
    /// A position, with the first option as 0.
    From0,
    /// A position, with the first option as 1.
    From1,
}

pub(super) fn letter(answer: &str) -> Option<usize> {
    match bare_mark(answer)?.as_bytes() {
        [letter @ b'a'..=b'z'] => Some(usize::from(letter - b'a')),
        _ => None,
    }
}

/// What follows the letter of option `index` in texts such as `B. Paris` or `(b) Paris`.
pub(super) fn without_letter(text: &str, index: usize) -> Option<&str> {
    let letter = ('A'..='Z').nth(index)?;
    let rest =
        text.trim_start_matches(['(', '（']).strip_prefix([letter, letter.to_ascii_lowercase()])?;
    Some(rest.strip_prefix(['.', ')', '）', '．', '、', ':', '：'])?.trim_start())
        .filter(|rest| !rest.is_empty())
}

/// A letter or a number without the words and brackets round it, as in `Option (b)`.
pub(super) fn bare_mark(answer: &str) -> Option<String> {
    let answer = folded(Some(answer).filter(|answer| answer.len() <= 12)?);
    let word = ["option", "choice", "answer", "选项", "选"]
        .iter()
        .find_map(|word| answer.strip_prefix(word));
    Some(
        word.unwrap_or(&answer)
            .trim_start_matches([' ', ':', '(', '['])
            .trim_end_matches([')', ']', '.', '、', '。'])
            .to_owned(),
    )
}
