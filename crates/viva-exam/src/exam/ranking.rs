//! The ranking in a reply, however much else the reply says. A reply that could be read in two
//! ways is better asked for again than guessed at.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use unicode_normalization::UnicodeNormalization;

use crate::wording::folded;

/// Numbers with nothing but separators between them.
const RUN: &str = r"[0-9]+(?:(?:[ \t,;>、→#()\[\]-]|\.\s|then|and|options?|选项)+[0-9]+)*";
const BEFORE_RUN: &str = r"(?:[\s:=#(\[{]|options?|选项)*";
const CUE: &str =
    r"(?:ranking|answer|order|choice|排序|排名|答案|顺序)(?:\s+is|\s+would be|是|为|\s*:)|boxed";

#[expect(clippy::expect_used, reason = "the patterns are constants, and tests compile them")]
fn compiled(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

/// A pattern may name the constants above in braces.
macro_rules! pattern {
    ($name:ident, $source:tt) => {
        static $name: LazyLock<Regex> = LazyLock::new(|| compiled(&format!($source)));
    };
}

pattern!(NUMBER, r"[0-9]+");
pattern!(ANY_RUN, "{RUN}");
pattern!(NEXT_QUESTION, r"\n\s*(?:question|问题)\s*:");
pattern!(LINE_OF_NUMBERS, r"^(.*(?::|\bis\b|是|为|boxed))?{BEFORE_RUN}({RUN})[\s,.。)\]}}$]*$");
pattern!(
    ANNOUNCING,
    r"rank|order|answer|final|boxed|\b(?:so|thus|therefore)\b|(?:most|least) likely|排|答案|顺序"
);
pattern!(
    CUED_RUN,
    r"(?:{CUE}){BEFORE_RUN}({RUN})(?:[,;。)\]}}\n(]|\.(?:\s|$)|\s+[-–(]|\s+(?:because|since|as)\b|$)"
);
pattern!(CUED_TEXT, r"(?:{CUE})[\s:]*(.+)");
pattern!(PRAISED, r"option ([0-9]+) is (?:the )?(?:best|correct|right|most likely|likeliest)");
pattern!(
    LEADING_RUN,
    r"^{BEFORE_RUN}({RUN})(?:[,;。)\]}}\n]|\.?$|\s+[-–(]|\s+(?:because|since|as|is)\b)"
);
pattern!(
    LIST_LINE,
    r"^(?:[-•]\s*)?(?:option|rank)?\s*#?([0-9]+)(?:st|nd|rd|th)?\s*(?:[.):]\s|[-–]\s)\s*(.+)$"
);
pattern!(NAMED_OPTION, r"^(?:option\s*|选项\s*|[#(\[])?([0-9]+)(?:[.)\]]?$|[.):\]]?\s)");
pattern!(NUMBER_WITH_TEXT, r"([0-9]+)(?:\s*\(([^()\n]+)\)|[.):]\s*([^,;>\n]+))");

/// Indices into `options`, best first; empty if the reply has no ranking.
pub(super) fn read(reply: &str, options: &[String], is_cut_short: bool) -> Vec<usize> {
    let mut text = plain(reply);
    // A base model goes on to ask and answer a question of its own.
    match NEXT_QUESTION.find(&text).filter(|next| NUMBER.is_match(&text[..next.start()])) {
        Some(next) => text.truncate(next.start()),
        // The last number may be the start of a longer one.
        None if is_cut_short => {
            text.truncate(text.trim_end_matches(|c: char| c.is_ascii_digit()).len())
        }
        None => {}
    }
    let options = Vec::from_iter(options.iter().map(|option| plain(option)));
    let reading = Reading { text: text.trim(), options: &options };
    // From the plainest to the loosest. What a cut leaves in mid-prose is not an answer.
    let ways = [
        Reading::line_of_numbers,
        Reading::list,
        Reading::announced,
        Reading::texts,
        Reading::in_prose,
    ];
    let mut rankings =
        ways[..ways.len() - usize::from(is_cut_short)].iter().map(|way| way(&reading));
    rankings.find_map(|ranking| ranking.filter(|ranking| !ranking.is_empty())).unwrap_or_default()
}

/// In lower case, and without emphasis, quotes, invisible characters and full-width forms.
fn plain(text: &str) -> String {
    let is_noise = |c: char| {
        matches!(
            c,
            '*' | '_' | '`' | '"' | '\'' | '\\' | '\r' | '\u{200b}'..='\u{200f}' | '\u{feff}'
        )
    };
    folded(text.nfkc().filter(|&c| !is_noise(c)).collect::<String>().trim())
}

fn distinct(indices: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut seen = HashSet::new();
    indices.filter(|&index| seen.insert(index)).collect()
}

fn is_as_listed(ranking: &[usize]) -> bool {
    ranking.len() > 1 && ranking.iter().copied().eq(0..ranking.len())
}

struct Reading<'a> {
    text: &'a str,
    options: &'a [String],
}

impl Reading<'_> {
    fn index(&self, number: &str) -> Option<usize> {
        number.parse::<usize>().ok()?.checked_sub(1).filter(|&index| index < self.options.len())
    }

    fn indices(&self, run: &str) -> Vec<usize> {
        distinct(NUMBER.find_iter(run).filter_map(|number| self.index(number.as_str())))
    }

    fn with_text(&self, text: &str) -> Option<usize> {
        let stops = ['.', '。'];
        let text = text.trim().trim_end_matches(stops);
        self.options.iter().position(|option| option.trim_end_matches(stops) == text)
    }

    /// The longest option with which `text` begins.
    fn quoted(&self, text: &str) -> Option<usize> {
        let is_quoted = |&option: &usize| {
            let after = text.strip_prefix(&self.options[option]);
            after.is_some_and(|after| !after.starts_with(|c: char| c.is_ascii_alphanumeric()))
        };
        (0..self.options.len()).filter(is_quoted).max_by_key(|&option| self.options[option].len())
    }

    /// `3 (Rome), 1. Oslo` as `3, 1`.
    fn without_texts(&self, line: &str) -> String {
        let bare = |found: &Captures<'_>| {
            let text = found.get(2).or(found.get(3)).map(|text| text.as_str());
            let is_own = self
                .index(&found[1])
                .is_some_and(|index| text.and_then(|text| self.with_text(text)) == Some(index));
            found[usize::from(is_own)].to_owned()
        };
        NUMBER_WITH_TEXT.replace_all(line, bare).into_owned()
    }

    /// Several numbers on a line of their own or after a label, or one on each of several lines.
    fn line_of_numbers(&self) -> Option<Vec<usize>> {
        let (mut found, mut column) = (Vec::new(), String::new());
        for line in self.text.lines().map(str::trim).chain([""]) {
            if line.trim_end_matches(',').parse::<u32>().is_ok() {
                column.extend([line, " "]);
                continue;
            }
            found.push((false, self.indices(&std::mem::take(&mut column))));
            let line = self.without_texts(line);
            let is_entry = LIST_LINE
                .captures(&line)
                .is_some_and(|entry| NUMBER.find_iter(&entry[2]).count() < 2);
            let Some(parts) = LINE_OF_NUMBERS.captures(&line).filter(|_| !is_entry) else {
                continue;
            };
            let (label, ranking) = (parts.get(1), self.indices(&parts[2]));
            let is_announced = label.is_some_and(|label| ANNOUNCING.is_match(label.as_str()));
            if is_announced || label.is_none() || ranking.len() == self.options.len() {
                found.push((is_announced, ranking));
            }
        }
        found.retain(|(_, ranking)| ranking.len() > 1);
        found
            .into_iter()
            .max_by_key(|(is_announced, ranking)| (*is_announced, ranking.len()))
            .map(|(_, ranking)| ranking)
    }

    /// One option on each line. The number before it may be the option's or its place in the
    /// ranking, so what follows the number decides.
    fn list(&self) -> Option<Vec<usize>> {
        let mut lists: Vec<Vec<[&str; 2]>> = Vec::new();
        let mut is_in_list = false;
        for line in self.text.lines().map(str::trim) {
            match LIST_LINE.captures(line).map(|entry| entry.extract().1) {
                Some(entry) if is_in_list => lists.last_mut()?.push(entry),
                Some(entry) => lists.push(vec![entry]),
                None if line.ends_with(':') => is_in_list = false,
                None => {}
            }
            is_in_list |= LIST_LINE.is_match(line);
        }
        lists.iter().rev().find_map(|entries| self.entries(entries))
    }

    fn entries(&self, entries: &[[&str; 2]]) -> Option<Vec<usize>> {
        let counts_places = entries.len() > 1
            && (1..).zip(entries).all(|(place, [number, _])| number.parse() == Ok(place));
        let is_exact = |[number, rest]: &[&str; 2]| {
            self.index(number).is_some_and(|index| self.with_text(rest) == Some(index))
        };
        let meant = |entry @ [number, rest]: &[&str; 2]| {
            let named = || self.index(&NAMED_OPTION.captures(rest).filter(|_| counts_places)?[1]);
            self.index(number)
                .filter(|_| is_exact(entry))
                .or_else(named)
                .or_else(|| self.quoted(rest))
        };
        let ranking = distinct(entries.iter().filter_map(meant));
        // A list that mostly names no option, or goes through them in turn with remarks, is the
        // model's working and not its answer.
        let has_remarks = entries.iter().any(|entry| !is_exact(entry) && entry[1].contains(' '));
        let is_working =
            2 * ranking.len() <= entries.len() || (is_as_listed(&ranking) && has_remarks);
        (!is_working).then_some(ranking)
    }

    /// Straight after words such as "the answer is", or at the very start.
    fn announced(&self) -> Option<Vec<usize>> {
        let last =
            |pattern: &Regex| Some(self.indices(&pattern.captures_iter(self.text).last()?[1]));
        let ranking =
            [&CUED_RUN, &PRAISED, &LEADING_RUN].into_iter().find_map(|pattern| last(pattern))?;
        // "The answer is 3. In full: 3, 1, 2" goes on to say more of the same.
        let runs = ANY_RUN.find_iter(self.text).map(|run| self.indices(run.as_str()));
        let fuller = runs
            .filter(|run| !ranking.is_empty() && run.starts_with(&ranking) && !is_as_listed(run));
        Some(fuller.max_by_key(Vec::len).unwrap_or(ranking))
    }

    /// Options' texts without their numbers.
    fn texts(&self) -> Option<Vec<usize>> {
        let listed = |text: &str| {
            let parts = text.split([',', '\n', '>', '、']).filter(|part| !part.trim().is_empty());
            let indices = parts.map(|part| self.with_text(part)).collect::<Option<Vec<_>>>();
            self.with_text(text)
                .map(|only| vec![only])
                .or(indices.map(|indices| distinct(indices.into_iter())))
        };
        listed(self.text).or_else(|| {
            let cued = CUED_TEXT.captures_iter(self.text).last()?;
            let sentence = cued[1].split(". ").next()?;
            listed(sentence)
        })
    }

    /// Numbers with which a reply ends, if they are a ranking or its only number.
    fn in_prose(&self) -> Option<Vec<usize>> {
        let run = ANY_RUN.find_iter(self.text).last()?;
        let ranking = self.indices(run.as_str());
        let ends_reply = !self.text[run.end()..].contains(char::is_alphanumeric);
        let is_whole = ranking.len() == self.options.len() && !is_as_listed(&ranking);
        let is_alone = NUMBER.find_iter(self.text).count() == 1;
        let is_list = ranking.len() > 1 && !run.as_str().contains("and");
        (is_whole || (ends_reply && (is_alone || is_list))).then_some(ranking)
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
            (
                "3, 1, 4, 2\n\nThe correct answer is Paris. Option 1 is a common mistake.",
                &[3, 1, 4, 2],
            ),
            ("The correct answer is Paris. Option 1 is unlikely.", &[2]),
            ("The ranking is as follows (1 = most likely): 3, 1, 4, 2", &[3, 1, 4, 2]),
            ("The answer is 4 m.\n\n3, 1", &[3, 1]),
            ("Wrong options: 1, 2, 4\nAnswer: 3", &[3]),
            ("3, 1\n\nWhy:\n1. Red is wrong\n2. Paris is wrong\n3. Red River is right", &[3, 1]),
            ("1. Red is wrong\n2. Paris is wrong\n3. Red River fits\nSo option 3 is best.", &[3]),
            ("1. Red: no\n2. Paris: yes\n\nIn order:\n1. Paris\n2. Red", &[2, 1]),
            ("1. Red\n2. Paris", &[1, 2]),
            ("1st: 3\n2nd: 1", &[3, 1]),
            ("Ranking:\nRank 1: Option 3\nRank 2: Option 4", &[3, 4]),
            ("1. [3]\n2. [1]", &[3, 1]),
            ("1. (3) Red River\n2. (1) Red", &[3, 1]),
            ("Ranking: 2 (Paris), 4 (Rome in 2 parts), 1 (Red)", &[2, 4, 1]),
            ("2. Paris, 1. Red", &[2, 1]),
            ("Ranking: ['3', '1']", &[3, 1]),
            ("$\\boxed{3,\\ 1,\\ 4}$", &[3, 1, 4]),
            ("I would go with 3, 1, 4, 2 for this one.", &[3, 1, 4, 2]),
            ("3, 1\n\nQuestion: Which?\nRanking: 2, 4, 1, 3", &[3, 1]),
            ("Paris, Red", &[2, 1]),
            ("Option 4", &[4]),
            ("I choose 4.", &[4]),
            ("I cannot answer: none of the 4 options is right.", &[]),
            ("Sorry, error 2 occurred", &[]),
            ("It is between 1 and 2.", &[]),
        ] {
            let options = ["Red", "Paris", "Red River", "Rome in 2 parts"];
            assert_eq!(numbers(reply, &options, false), ranking, "{reply}");
        }
    }

    #[test]
    fn a_cut_reply_loses_its_last_number_and_its_musings_are_no_answer() {
        assert_eq!(numbers("12, 3, 1", &["option"; 20], true), [12, 3]);
        assert_eq!(numbers("I think that 1, 2, 4,", &["option"; 20], true), [0; 0]);
    }

    proptest! {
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
