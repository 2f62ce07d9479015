//! What code alone can find wrong with a question that a model wrote.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};
use viva_model::estimated_tokens;

use crate::bank::Question;
use crate::terms::each_word;
use crate::wording::{folded, normalised, refers_to_other_options};

const MIN_QUOTE_TOKENS: u64 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Flaw {
    Unreadable,
    QuoteNotFound,
    LeansOnPassage,
    OptionsAlike,
    GivenAwayByLength,
    GivenAwayByWording,
    Repeated,
    TwoRightOptions,
    CheckerDisagrees,
    WrongLanguage,
}

impl Flaw {
    pub fn in_words(self) -> String {
        serde_json::json!(self).as_str().unwrap_or_default().replace('_', " ")
    }
}

static LEANING: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let english = r"(?i)\b(the|this|that|above|given|provided) (above |given |provided )?(passage|text|excerpt|document|article|paragraph|author|section|chapter|quote|quotation|table|figure)\b($|[,.?:;']| (say|state|mention|describe|suggest|discuss|give|list|call|recommend|about|is|does|above))|\b(according to|based on|mentioned in|described in|stated in) (the|this) (passage|text|excerpt|document|article|paragraph|author|section|quote)|\b(mentioned|described|stated|listed) (above|here|earlier)\b";
    Regex::new(&format!("{english}|(根据|依据|按照)(上述|以上|这段|该|本)?(原文|上文|文章|文本|材料|段落|短文|文段|文档|内容)|文中|本文|上文|该文|这段(话|文字)|作者(认为|提到|指出)")).ok()
});

/// Spacing, hyphens and quotation marks differ between a PDF and a model's copy. Figures keep their points.
fn letters(text: &str) -> String {
    let marks = Vec::from_iter(folded(text).chars().filter(|mark| !mark.is_whitespace()));
    let is_point = |place: usize| {
        marks[place] == '.'
            && place > 0
            && marks[place - 1].is_ascii_digit()
            && marks.get(place + 1).is_some_and(char::is_ascii_digit)
    };
    (0..marks.len())
        .filter(|&place| marks[place].is_alphanumeric() || is_point(place))
        .map(|place| marks[place])
        .collect()
}

/// Long words, and Chinese characters in pairs.
fn telling_words(text: &str) -> HashSet<String> {
    let mut words = Vec::new();
    each_word(text, |word| words.push(word.to_owned()));
    let pairs = words
        .windows(2)
        .filter(|pair| pair.iter().all(|word| word.starts_with(viva_model::is_chinese)))
        .map(<[String]>::concat);
    pairs.chain(words.iter().filter(|word| word.len() > 4).cloned()).collect()
}

pub(super) fn has_distinct_options(question: &Question) -> bool {
    HashSet::<_>::from_iter(
        question
            .options
            .iter()
            .map(|option| normalised(option))
            .filter(|option| !option.is_empty()),
    )
    .len()
        == question.options.len()
}

pub(super) fn flaw(question: &Question, quote: &str, passage: &str) -> Option<Flaw> {
    let Question { question: stem, options, answer, .. } = question;
    let wrong = || options.iter().filter(|option| *option != answer);
    let longest_wrong = wrong().map(String::len).max().unwrap_or(0);
    let (asked, spaced) = (telling_words(stem), |text: &str| {
        let mut words = String::from(" ");
        each_word(text, |word| words.extend([word, " "]));
        words
    });
    let is_in_stem = |option: &str| spaced(stem).contains(&spaced(option));
    let echoes = |option: &str| telling_words(option).intersection(&asked).count();
    let flaws = [
        (
            estimated_tokens(&letters(quote)) < MIN_QUOTE_TOKENS
                || !letters(passage).contains(&letters(quote)),
            Flaw::QuoteNotFound,
        ),
        (
            LEANING.as_ref().is_some_and(|leaning| {
                options.iter().chain([stem]).any(|text| leaning.is_match(text))
            }),
            Flaw::LeansOnPassage,
        ),
        (
            !has_distinct_options(question)
                || options.iter().any(|option| refers_to_other_options(option)),
            Flaw::OptionsAlike,
        ),
        (
            2 * answer.len() > 3 * longest_wrong && answer.len() > longest_wrong + 12,
            Flaw::GivenAwayByLength,
        ),
        (is_in_stem(answer) && !wrong().any(|option| is_in_stem(option)), Flaw::GivenAwayByWording),
        (
            echoes(answer) >= 2 && wrong().all(|option| echoes(option) == 0),
            Flaw::GivenAwayByWording,
        ),
    ];
    flaws.into_iter().find(|(is_so, _)| *is_so).map(|(_, flaw)| flaw)
}
