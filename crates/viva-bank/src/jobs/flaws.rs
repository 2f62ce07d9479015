//! What code alone can find wrong with a question that a model wrote.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};
use viva_model::estimated_tokens;

use crate::bank::Question;
use crate::terms::{each_word, figures};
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
    let english = r"(?i)\b(the|this|that) ((above|given|provided) )?(passage|excerpt|paragraph|quotation)\b( of\b)?|\b(the|this|that) ((above|given|provided) )?(text|document|article|author|section|chapter|quote)($|[,.?:;']| (say|state|mention|describe|suggest|discuss|give|list|call|recommend|identif|name|about|above|as\b|which|what))|\b(information|material|context|table|figure) (provided|given|above|below)\b|\b(provided|given|above) (information|material|context)\b|\b(mentioned|described|stated|listed) (above|here|earlier)\b";
    let chinese = "(根据|依据|按照)(上述|以上|这段|该|本|所给|给定)?的?(原文|上文|文章|文本|材料|段落|短文|文段|文档|内容)|(^|[，。在据])(文中|本文|上文|该文)|这段(话|文字)|作者(认为|提到|指出)";
    Regex::new(&format!("{english}|{chinese}")).ok()
});

/// "The passage of a law" is no passage to read.
fn leans(text: &str) -> bool {
    LEANING
        .iter()
        .flat_map(|leaning| leaning.find_iter(text))
        .any(|found| !found.as_str().ends_with(" of"))
}

/// Spacing, hyphens and quotation marks differ between a PDF and a model's copy.
fn letters(text: &str) -> String {
    folded(text).chars().filter(|mark| mark.is_alphanumeric()).collect()
}

/// Its signs and points must be the passage's too.
fn is_quoted(quote: &str, passage: &str) -> bool {
    let (own, signed) = (letters(quote), figures(quote));
    let all = figures(passage);
    let is_whole = |(start, _): (usize, &str)| !all[..start].ends_with('-');
    estimated_tokens(&own) >= MIN_QUOTE_TOKENS
        && letters(passage).contains(&own)
        && all.match_indices(&signed).any(is_whole)
}

/// A weak model names the field instead of filling it, and the second pass finds that easy.
fn is_placeholder(option: &str) -> bool {
    let option = letters(option);
    ["wronganswer", "rightanswer", "falseoption"].iter().any(|name| option.ends_with(name))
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
    let asked = telling_words(stem);
    let spaced = |text: &str| {
        let mut words = String::from(" ");
        each_word(text, |word| words.extend([word, " "]));
        words
    };
    let is_in_stem = |option: &str| spaced(stem).contains(&spaced(option));
    let echoes = |option: &str| telling_words(option).intersection(&asked).count();
    let flaws = [
        (options.iter().any(|option| is_placeholder(option)), Flaw::Unreadable),
        (!is_quoted(quote, passage), Flaw::QuoteNotFound),
        (options.iter().chain([stem]).any(|text| leans(text)), Flaw::LeansOnPassage),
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
