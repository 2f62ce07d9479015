//! An answer without its dressing: emphasis, LaTeX, HTML, boxes, and other scripts' digits.

use regex::Captures;
use unicode_normalization::UnicodeNormalization;

use crate::answer::{answer_text, json_as_lines};

const ANSWER_TAG: &str = "(?:final[_ -]?)?(?:answer|ranking|result|output|solution|choice|score|rating|grade|verdict)|final";
/// The zero of each script whose digits NFKC leaves alone.
const ZEROS: [u32; 6] = [0x660, 0x6f0, 0x966, 0x9e6, 0xbe6, 0xe50];

pattern!(LATEX_TEXT, r"\\(?:text[a-z]*|math[a-z]+|mbox|bm|boldsymbol)\s*\{{([^{{}}]*)\}}");
pattern!(LATEX_ARROW, r"\\(?:(?:long)?rightarrow|to|succ|gt|implies|mapsto|gg)\b|[-=]+>|&gt;");
pattern!(LATEX_SPACE, r"\\(?:[,;:! ]|q?quad\b|left\b|right\b|displaystyle\b|[()])");
pattern!(
    BOXED,
    r"(?s)\\?(?:boxed|fbox)\s*\{{([^{{}}]*)\}}|<\|begin_of_box\|>(.*?)<\|end_of_box\|>|<(?:{ANSWER_TAG})>([^<]*)</(?:{ANSWER_TAG})>|\[answer\](.*?)\[/answer\]"
);
pattern!(MORE_WORKING, r"^\$* [a-z]+\.[^\n]{{0,200}}[0-9]");
pattern!(HTML_BREAK, r"<br ?/?>|</?(?:p|li|ol|ul|div)>");
pattern!(HTML_EMPHASIS, r"</?(?:b|i|u|em|strong|code|mark)>");

/// In lower case. What stood in a box or in answer tags follows `final answer:` on a line of its own.
pub(crate) fn plain(reply: &str) -> String {
    let answer = answer_text(reply);
    let text = folded(&json_as_lines(&answer).unwrap_or(answer));
    let text = LATEX_TEXT.replace_all(&text, "$1");
    let text = LATEX_TEXT.replace_all(&text, "$1");
    let text = HTML_EMPHASIS.replace_all(&text, "");
    let text = HTML_BREAK.replace_all(&text, "\n");
    let text = BOXED.replace_all(&text, |found: &Captures<'_>| {
        let inside = found.iter().skip(1).flatten().next().map_or("", |it| it.as_str()).trim();
        // A box in mid-sentence, with more working after it, holds a step's result.
        if MORE_WORKING.is_match(&text[found.get_match().end()..]) {
            return inside.to_owned();
        }
        format!("\nfinal answer:{}{inside}\n", if inside.contains('\n') { '\n' } else { ' ' })
    });
    let text = LATEX_ARROW.replace_all(&text, " > ");
    without_emphasis(&LATEX_SPACE.replace_all(&text, " "))
}

/// For text that is not a reply, such as an option's, so that it can be found in one.
pub(crate) fn plain_words(text: &str) -> String {
    without_emphasis(&LATEX_SPACE.replace_all(&folded(text), " "))
}

fn without_emphasis(text: &str) -> String {
    text.replace(['*', '_', '`', '\\', '$', '\r'], "").trim().to_owned()
}

fn folded(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    let simplified = |character: char| match character {
        '【' | '〔' => Some('['),
        '】' | '〕' => Some(']'),
        '،' | '、' => Some(','),
        '؛' => Some(';'),
        '→' | '⇒' | '⟶' | '➔' | '➜' | '➡' | '≻' | '›' | '»' => Some('>'),
        '–' | '—' | '−' => Some('-'),
        '‘' | '’' => Some('\''),
        '“' | '”' | '「' | '」' => Some('"'),
        '\u{200c}' | '\u{200d}' | '\u{20e3}' | '\u{fe00}'..='\u{fe0f}' => None,
        _ => {
            let digit = |zero| char::from_digit(u32::from(character).checked_sub(zero)?, 10);
            ZEROS.into_iter().find_map(digit).or(Some(character))
        }
    };
    text.nfkc().filter_map(simplified).collect::<String>().to_lowercase()
}
