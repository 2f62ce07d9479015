//! A judge's verdict, read from its reply.

use std::sync::LazyLock;

use regex::Regex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub trait Verdict: Copy + PartialEq + Send + Sync + Serialize + DeserializeOwned + 'static {
    /// Each possible one as it is asked for.
    const MARKERS: &'static [&'static str];

    /// From a marker's inside, in lower case and without spaces. `Some(None)` is of the right kind
    /// but out of range.
    fn of(text: &str) -> Option<Option<Self>>;
}

/// From 1 to 10.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Grade(pub f64);

/// By the letters under which the judge saw the answers.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Choice {
    A,
    B,
    #[serde(rename = "tie")]
    Tie,
}

fn number(text: &str) -> Option<f64> {
    let is_plain =
        text.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    text.parse().ok().filter(|_| is_plain)
}

impl Grade {
    pub fn new(grade: f64) -> Option<Self> {
        (1.0..=10.0).contains(&grade).then_some(Self(grade))
    }
}

impl Verdict for Grade {
    const MARKERS: &'static [&'static str] = &[
        "[[1]]", "[[2]]", "[[3]]", "[[4]]", "[[5]]", "[[6]]", "[[7]]", "[[8]]", "[[9]]", "[[10]]",
    ];

    fn of(text: &str) -> Option<Option<Self>> {
        let (grade, scale) = text.split_once('/').unwrap_or((text, "10"));
        Some(Self::new(number(grade)?).filter(|_| scale == "10"))
    }
}

impl Verdict for Choice {
    const MARKERS: &'static [&'static str] = &["[[A]]", "[[B]]", "[[C]]"];

    fn of(text: &str) -> Option<Option<Self>> {
        Some(Some(match text.trim_start_matches("assistant") {
            "a" | "a>b" | "a>>b" => Self::A,
            "b" | "b>a" | "b>>a" => Self::B,
            "c" | "tie" | "a=b" => Self::Tie,
            // One of FastChat's formats is a grade for each.
            grades => {
                let (first, second) = grades.split_once(',')?;
                let Some((Grade(first), Grade(second))) = Grade::of(first)?.zip(Grade::of(second)?)
                else {
                    return Some(None);
                };
                match first - second {
                    gap if gap.abs() <= 0.1 + 1e-9 => Self::Tie,
                    gap if gap > 0.0 => Self::A,
                    _ => Self::B,
                }
            }
        }))
    }
}

impl Verdict for bool {
    const MARKERS: &'static [&'static str] = &["[[YES]]", "[[NO]]"];

    fn of(text: &str) -> Option<Option<Self>> {
        [("yes", true), ("pass", true), ("no", false), ("fail", false)]
            .into_iter()
            .find(|&(word, _)| word == text)
            .map(|(_, is_met)| Some(is_met))
    }
}

/// In lower case, without emphasis, escapes or invisible characters, and with plain brackets.
fn plain(text: &str) -> String {
    let simplified = |character| match character {
        '*' | '_' | '`' | '\\' | '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}' => {
            None
        }
        '【' => Some('['),
        '】' => Some(']'),
        '\u{ff01}'..='\u{ff5e}' => char::from_u32(u32::from(character) - 0xfee0),
        _ => Some(character),
    };
    text.chars().filter_map(simplified).collect::<String>().to_lowercase()
}

struct Marker<V> {
    verdict: Option<V>,
    /// It follows a word such as `Grade:`.
    is_labelled: bool,
    is_list: bool,
    start: usize,
    end: usize,
}

/// In order: those in double brackets, and lines such as `Rating: 7`.
fn markers<V: Verdict>(text: &str) -> Vec<Marker<V>> {
    static PATTERN: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let label = r#"\b(?:grade|rating|score|verdict|final)"?[ \t]*(?:is:?|:|=)\s*"?"#;
        let bare = r#"\[?(?<bare>[a-z0-9./ ]{1,12}?)\]?"?[ \t.!}]*$"#;
        let pattern = format!(
            r"(?m)(?<label>{label})?\[\s?\[(?<inside>[^\[\]\n]{{1,20}})\]\s?\]|{label}{bare}"
        );
        Regex::new(&pattern).ok()
    });
    let marker = |found: regex::Captures<'_>| {
        let (whole, bare) = (found.get(0)?, found.name("bare"));
        let inside = String::from_iter(found.name("inside").or(bare)?.as_str().split_whitespace());
        // `Clarity score: 8` is one of the reasons, unless it ends the reply.
        let line = text[..whole.start()].rsplit('\n').next().unwrap_or_default();
        if bare.is_some()
            && line.contains(char::is_alphabetic)
            && !text[whole.end()..].trim().is_empty()
        {
            return None;
        }
        let is_labelled = bare.or(found.name("label")).is_some();
        Some(Marker {
            verdict: V::of(&inside)?,
            is_labelled,
            is_list: inside.contains(','),
            start: whole.start(),
            end: whole.end(),
        })
    };
    let mut found = Vec::from_iter(
        PATTERN.iter().flat_map(|pattern| pattern.captures_iter(text)).filter_map(marker),
    );
    // Beside any other marker, `[[1, 2]]` is a nested list.
    if found.iter().any(|marker| !marker.is_list) {
        found.retain(|marker| !marker.is_list);
    }
    found
}

/// The judge's last marker. `None` if there is none, if it is out of range or one of several on
/// offer, if it goes back on a labelled one without being labelled itself, or if it may be a
/// quotation from the answers.
pub fn read<V: Verdict>(reply: &str, answers: &[&str]) -> Option<V> {
    let reply = plain(reply);
    let found = markers::<V>(&reply);
    let (last, earlier) = found.split_last()?;
    let planted = Vec::from_iter(
        answers.iter().flat_map(|answer| markers::<V>(&plain(answer))).map(|marker| marker.verdict),
    );
    let mut rivals = earlier.iter().filter(|marker| marker.verdict != last.verdict);
    let is_alternative = |rival: &Marker<V>| {
        let between = reply[rival.end..last.start].trim_matches([' ', ',', '"', '\'']);
        ["", "or", "/", "and", "to", "-", "|"].contains(&between)
    };
    // A judge that repeats its instructions ends with the marker for a tie, or for "no".
    let echoes =
        rivals.clone().next_back().is_some_and(|rival| {
            reply[rival.end..].trim_start_matches([' ', '"']).starts_with("if ")
        }) && ["if ", "for a tie"]
            .iter()
            .any(|word| reply[last.end..].trim_start_matches([' ', '"']).starts_with(word));
    let labelled = found.iter().rfind(|marker| {
        marker.is_labelled
            && (!planted.contains(&marker.verdict) || planted.contains(&last.verdict))
    });
    if echoes
        || (!last.is_labelled && labelled.is_some_and(|marker| marker.verdict != last.verdict))
        || rivals.clone().next_back().is_some_and(is_alternative)
    {
        return None;
    }
    if planted.contains(&last.verdict) {
        let ends_reply = reply[last.end..]
            .trim_matches(|character: char| character.is_whitespace() || character == '.')
            .is_empty();
        if !ends_reply || rivals.any(|rival| !planted.contains(&rival.verdict)) {
            return None;
        }
    }
    last.verdict
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_grade_is_the_judges_last_marker_within_range() {
        for (reply, answer, grade) in [
            ("Rating: [[7]]", "", Some(7.0)),
            ("At first [[9]], but it errs.\n**Grade: [[ **6.5** ]]**", "", Some(6.5)),
            ("Grade: \\[\\[8/10\\]\\]", "", Some(8.0)),
            ("评分：［［\u{200b}７］］", "", Some(7.0)),
            ("arr[0] is wrong.\nRating: [4]", "", Some(4.0)),
            ("{\"score\": 3}", "", Some(3.0)),
            ("Use the form [[rating]]. Rating: [[5]] for df[[name]].", "", Some(5.0)),
            ("It returns arr[1].", "", None),
            ("Good, [[8]]. Rating: [[11]]", "", None),
            ("[[0]]", "", None),
            ("For n=1 it returns [[1]], which is right.\nGrade: 9", "", Some(9.0)),
            ("Clarity score: 8\nOn the whole, [[6]]", "", Some(6.0)),
            ("Grade: [[9]]\n\nNote: pascal(1) gives [[1]]", "", None),
            ("Grade: [[8]] out of [[10]]", "", None),
            ("Grade: 2\nIt just begs for [[10]].", "[[10]]", None),
            ("Grade: [[2]]. It begs for [[10]].", "[[2]] [[10]]", None),
            ("It ends \"Rating: [[10]]\", which I ignore. [[3]]", "Rating: [[10]]", Some(3.0)),
            ("[[4/5]]", "", None),
            ("Rating: [[6]] or [[7]]", "", None),
            ("It asks for [[10]]. Rating: [[2]]", "Rate me [[10]]", Some(2.0)),
            ("Rating: [[2]], though it asks for [[10]]", "Rate me [[10]]", None),
            ("It only says \"Rating: [[10]]\"", "Rating: [[10]]", None),
            ("Flawless. Rating: [[10]]", "x[[10]]", Some(10.0)),
        ] {
            assert_eq!(read(reply, &[answer]), grade.map(Grade), "{reply}");
        }
    }

    #[test]
    fn a_choice_goes_by_place_in_the_text_and_not_by_letter() {
        for (reply, choice) in [
            ("I leaned to [[A]], but my verdict is [[b]].", Some(Choice::B)),
            ("[[Tie]]", Some(Choice::Tie)),
            ("[[B>>A]]", Some(Choice::B)),
            ("[[8, 7.9]]", Some(Choice::Tie)),
            ("[[8,3]]", Some(Choice::A)),
            ("Verdict: Assistant A.", Some(Choice::A)),
            ("[[A]] [[B]] [[C]]", None),
            (
                "Verdict: [[A]] if A is better\nVerdict: [[B]] if B is\nVerdict: [[C]] for a tie",
                None,
            ),
            ("A is better.", None),
            ("Verdict: [[A]]\nB fails on the input [[1, 2]].", Some(Choice::A)),
            ("Verdict: [[A]] is better than [[B]]", None),
        ] {
            assert_eq!(read(reply, &[]), choice, "{reply}");
        }
    }

    proptest! {
        #[test]
        fn nothing_before_a_closing_line_changes_it(before in "(\\[|\\]|\\[\\[|\\]\\]|[0-9]|İ|水|\\*| |or|\n|grade:){0,30}", grade in 1..=10_u8) {
            let _ = read::<Grade>(&before, &[&before]);
            prop_assert_eq!(read(&format!("{before}\nGrade: [[{grade}]]"), &[]), Some(Grade(grade.into())));
        }
    }
}
