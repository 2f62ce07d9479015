//! A document in pieces that a model can write a question about.

use serde::{Deserialize, Serialize};
use viva_files::Page;
use viva_model::{estimated_tokens, is_chinese};

const MAX_TOKENS: u64 = 300;
/// Less is a heading, a caption or a page's number.
const MIN_TOKENS: u64 = 20;
const MAX_SENTENCE_CHARS: usize = 600;

#[derive(Clone, Serialize, Deserialize)]
pub struct Passage {
    pub source: String,
    pub page: Option<u32>,
    pub text: String,
}

/// A PDF ends every line, in the middle of a sentence or a word.
fn unwrapped(paragraph: &str) -> String {
    let mut text = String::new();
    for word in paragraph.split_whitespace() {
        let runs_on =
            text.is_empty() || (text.ends_with(is_chinese) && word.starts_with(is_chinese));
        text.extend([if runs_on { "" } else { " " }, word]);
    }
    text
}

pub(super) fn sentences(text: &str) -> Vec<&str> {
    let (mut sentences, mut start, mut length) = (Vec::new(), 0, 0);
    for (place, mark) in text.char_indices() {
        let end = place + mark.len_utf8();
        let begins_another = || {
            text[end..].strip_prefix(' ').is_some_and(|rest| !rest.starts_with(char::is_lowercase))
        };
        length += 1;
        if "。！？\n".contains(mark)
            || (".!?".contains(mark) && begins_another())
            || end == text.len()
            || length == MAX_SENTENCE_CHARS
        {
            sentences.push(&text[start..end]);
            (start, length) = (end, 0);
        }
    }
    sentences
}

/// None runs over a page's end, so that each has one page.
pub fn passages(source: &str, pages: &[Page]) -> Vec<Passage> {
    let of_page = |page: &Page| {
        let paragraphs =
            page.text.split("\n\n").map(unwrapped).filter(|paragraph| !paragraph.is_empty());
        let text = Vec::from_iter(paragraphs).join("\n");
        let (total, mut pieces) = (estimated_tokens(&text), vec![String::new()]);
        let even = total / total.div_ceil(MAX_TOKENS).max(1);
        for sentence in sentences(&text) {
            match pieces.last_mut().filter(|piece| estimated_tokens(piece) < even) {
                Some(piece) => *piece += sentence,
                None => pieces.push(sentence.to_owned()),
            }
        }
        let pieces = pieces.into_iter().filter(|piece| estimated_tokens(piece) >= MIN_TOKENS);
        Vec::from_iter(pieces.map(|piece| Passage {
            source: source.to_owned(),
            page: page.number,
            text: piece.trim().to_owned(),
        }))
    };
    pages.iter().flat_map(of_page).collect()
}
