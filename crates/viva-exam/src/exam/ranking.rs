//! The ranking in a reply, however much else the reply says.

use std::sync::LazyLock;

use regex::Regex;
use unicode_normalization::UnicodeNormalization;

use crate::wording::folded;

#[expect(clippy::expect_used, reason = "the patterns are constants, and tests compile them")]
fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

/// What announces the answer.
static CUE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)(?:ranking|answer|order|排序|排名|答案|顺序)(?:\s+is|是|为|\s*:)|\\boxed")
});
/// Numbers with nothing but separators between them.
static RUN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)[0-9]+(?:\.[0-9]+)*(?:(?:[\s,;>、→#()\[\]-]|\.\s|then|and|options?|选项)+[0-9]+(?:\.[0-9]+)*)*",
    )
});
static NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r"[0-9]+(?:\.[0-9]+)*"));
static LIST_LINE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)^(?:[-•]\s*)?(?:option\s*)?([0-9]+)\s*(?:[.):]\s|[-–]\s)\s*(.+)$")
});
static NAMED_OPTION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)^(?:option\s*|选项\s*|#)?([0-9]+)(?:$|[.):]?\s)"));

/// Indices into `options`, best first; empty if the reply has no ranking, or several with nothing
/// to choose between them.
pub(super) fn read(reply: &str, options: &[String], is_cut_short: bool) -> Vec<usize> {
    let mut reply = plain(reply);
    if is_cut_short {
        // The last number may be the start of a longer one.
        reply.truncate(reply.trim_end_matches(|c: char| c.is_ascii_digit()).len());
    }
    let after_cue = CUE.find_iter(&reply).last().map(|cue| &reply[cue.end()..]);
    let ranking = |text: &str, is_cued: bool| {
        Some(listed(text, options))
            .filter(|list| !list.is_empty())
            .or_else(|| Some(in_runs(text, options.len(), is_cued)).filter(|run| !run.is_empty()))
    };
    (after_cue.and_then(|text| ranking(text, true)))
        .or_else(|| ranking(&reply, false))
        .unwrap_or_default()
}

/// Without emphasis, quotes, invisible characters and full-width forms.
fn plain(text: &str) -> String {
    let is_noise =
        |c: char| matches!(c, '*' | '_' | '`' | '"' | '\u{200b}'..='\u{200f}' | '\u{feff}');
    text.nfkc().filter(|&c| !is_noise(c)).collect()
}

fn index(number: &str, count: usize) -> Option<usize> {
    number
        .parse::<usize>()
        .ok()
        .filter(|number| (1..=count).contains(number))
        .map(|number| number - 1)
}

fn distinct(indices: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut seen = std::collections::HashSet::new();
    indices.filter(|&index| seen.insert(index)).collect()
}

/// One option on each line. The number before it may be the option's or its place in the ranking,
/// so what follows the number decides.
fn listed(text: &str, options: &[String]) -> Vec<usize> {
    let lines = text.lines().filter_map(|line| LIST_LINE.captures(line.trim()));
    let lines = Vec::from_iter(lines.map(|line| line.extract::<2>().1));
    if lines.is_empty() {
        return Vec::new();
    }
    let options = Vec::from_iter(options.iter().map(|option| folded(&plain(option))));
    let counts_places = lines.len() > 1
        && (1..).zip(&lines).all(|(place, [number, _])| number.parse() == Ok(place));
    let meant = |&[number, rest]: &[&str; 2]| {
        let (numbered, said) = (index(number, options.len()), folded(rest));
        let is_quoted = |option: &usize| {
            let after = said.strip_prefix(&options[*option]);
            after.is_some_and(|after| !after.starts_with(|c: char| c.is_ascii_alphanumeric()))
        };
        let longest_quoted =
            || (0..options.len()).filter(is_quoted).max_by_key(|&option| options[option].len());
        let named = || index(&NAMED_OPTION.captures(rest)?[1], options.len());
        (numbered.filter(|&option| options[option] == said))
            .or_else(|| named().filter(|_| counts_places))
            .or_else(longest_quoted)
    };
    // A list that mostly names no option is the model's working, not its answer.
    let named = Vec::from_iter(lines.iter().filter_map(meant));
    let has_other_run = |line: &str| in_runs(line, options.len(), true).len() > 1;
    let ends_in_run = text
        .lines()
        .rfind(|line| !line.trim().is_empty())
        .is_some_and(|last| !LIST_LINE.is_match(last.trim()) && has_other_run(last));
    if 2 * named.len() > lines.len() && !ends_in_run {
        distinct(named.into_iter())
    } else {
        Vec::new()
    }
}

/// After a cue, the first run of numbers. Otherwise the longest, and of equals the last.
fn in_runs(text: &str, count: usize, is_cued: bool) -> Vec<usize> {
    let run = |run: regex::Match<'_>| {
        distinct(NUMBER.find_iter(run.as_str()).filter_map(|number| index(number.as_str(), count)))
    };
    let runs = Vec::from_iter(RUN.find_iter(text).map(run).filter(|run| !run.is_empty()));
    let Some(longest) = runs.iter().max_by_key(|run| run.len()) else { return Vec::new() };
    match &runs[0] {
        // "The answer is 3. In full: 3, 1, 2" goes on to say more of the same.
        first if is_cued && !longest.starts_with(first) => first.clone(),
        _ if is_cued || longest.len() > 1 || runs.iter().all(|run| run == longest) => {
            longest.clone()
        }
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::read;

    fn numbers(reply: &str, options: &[&str], is_cut_short: bool) -> Vec<usize> {
        let options = Vec::from_iter(options.iter().map(|&option| option.to_owned()));
        read(reply, &options, is_cut_short).into_iter().map(|index| index + 1).collect()
    }

    #[test]
    fn a_ranking_is_found_as_models_write_it() {
        for (reply, ranking) in [
            ("3, 1, 4", &[3, 1, 4][..]),
            ("**3** > **1** > 3 > 9 > 0 > 2.", &[3, 1, 2]),
            ("３，１、\u{200b}４", &[3, 1, 4]),
            ("```json\n{\"ranking\": [\"2\", \"4\"]}\n```", &[2, 4]),
            ("3\n1\n2", &[3, 1, 2]),
            ("Of these 4 options I would pick 2, then 1.", &[2, 1]),
            ("Options 1, 2, 3 and 4 are rivers.\nFinal ranking: 4, 2", &[4, 2]),
            ("The answer is 3, since 1, 2 and 4 are cities.", &[3]),
            ("The answer is 3. In full: 3, 1, 2", &[3, 1, 2]),
            ("答案是2。", &[2]),
            ("4. Rome in 2 parts\n2. Paris", &[4, 2]),
            ("1. Rome in 2 parts\n2. paris (the capital)\n3. Red", &[4, 2, 1]),
            ("1. Option 3\n2. Option 1", &[3, 1]),
            ("1. 3\n2. 4\n3. 1", &[3, 4, 1]),
            ("1. Red: no\n2. Paris: yes\n3. Red River: no\n\n2, 3, 1", &[2, 3, 1]),
            ("1. First I think.\n2. Then I doubt.", &[]),
            ("3. Red River", &[3]),
            ("It is 3.14, or 99999999999999999999999.", &[]),
            ("Not 2; perhaps it is 4.", &[]),
            ("I cannot say.", &[]),
        ] {
            let options = ["Red", "Paris", "Red River", "Rome in 2 parts"];
            assert_eq!(numbers(reply, &options, false), ranking, "{reply}");
        }
    }

    #[test]
    fn a_number_that_may_have_been_cut_is_left_out() {
        assert_eq!(numbers("12, 3, 1", &["option"; 20], true), [12, 3]);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn any_order_is_read_back(
            order in Just(Vec::from_iter(1..=12usize)).prop_shuffle(),
            len in 1..=12usize,
            separator in prop::sample::select(vec![",", ", ", " ", "\n", " > ", "，"]),
        ) {
            let reply = Vec::from_iter(order[..len].iter().map(usize::to_string)).join(separator);
            prop_assert_eq!(numbers(&reply, &["7"; 12], false), &order[..len]);
        }

        #[test]
        fn no_reply_names_an_option_that_does_not_exist(reply in "(\\PC|[0-9.,\n ]|answer:){0,40}") {
            prop_assert!(numbers(&reply, &["a", "", "1"], true).iter().all(|number| (1..=3).contains(number)));
        }
    }
}
