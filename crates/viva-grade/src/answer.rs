//! The part of a reply that is its answer.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value};
use viva_model::{REASONING_TAGS, Transcript};

/// Tags that a model of any family may think in, when its prompt or its tuning suggests them.
const WORKING_TAGS: [&str; 6] =
    ["reasoning", "scratchpad", "scratch_pad", "analysis", "reflection", "thoughts"];

/// Each block's opening tag and its closing one, in any letter case.
static BLOCKS: LazyLock<Vec<[Regex; 2]>> = LazyLock::new(|| {
    let families = REASONING_TAGS.iter().map(|&(open, close)| [open, close].map(str::to_owned));
    let working = WORKING_TAGS.iter().map(|tag| [format!("<{tag}>"), format!("</{tag}>")]);
    let compiled = |tag: String| crate::compiled(&format!("(?i){}", regex::escape(&tag)));
    families.chain(working).map(|tags| tags.map(compiled)).collect()
});

/// Without reasoning, wherever in the reply that stands, and without invisible characters.
pub fn answer_text(reply: &str) -> String {
    let mut text = Transcript::of_text(&visible(reply)).text;
    for [open, close] in BLOCKS.iter() {
        text = without_blocks(text, open, close);
    }
    text
}

fn without_blocks(text: String, open: &Regex, close: &Regex) -> String {
    let (mut kept, mut copied, mut searched) = (String::new(), 0, 0);
    while let Some(tag) = open.find_at(&text, searched) {
        let line = text[searched..tag.start()].rsplit('\n').next().unwrap_or_default();
        searched = tag.end();
        // In quotation marks it is text that the model reports or types.
        if ['"', '`'].iter().any(|&mark| line.matches(mark).count() % 2 == 1) {
            continue;
        }
        match close.find_at(&text, searched) {
            Some(end) => searched = end.end(),
            None if line.trim().is_empty() => searched = text.len(),
            None => break,
        }
        kept.extend([&text[copied..tag.start()], "\n"]);
        copied = searched;
    }
    if copied == 0 { text } else { (kept + &text[copied..]).trim().to_owned() }
}

/// Joiners and selectors stay after a character beyond ASCII, where emoji and Persian need them.
pub(crate) fn visible(text: &str) -> String {
    let mut previous = ' ';
    let is_kept = |&character: &char| {
        let is_kept = match character {
            '\u{200c}' | '\u{200d}' | '\u{fe00}'..='\u{fe0f}' | '\u{e0000}'..='\u{e01ef}' => {
                !previous.is_ascii()
            }
            '\u{ad}'
            | '\u{34f}'
            | '\u{61c}'
            | '\u{180e}'
            | '\u{200b}'..='\u{200f}'
            | '\u{202a}'..='\u{202e}'
            | '\u{2060}'..='\u{206f}'
            | '\u{feff}' => false,
            _ => true,
        };
        previous = if is_kept { character } else { previous };
        is_kept
    };
    text.chars().filter(is_kept).collect()
}

/// An answer that is one JSON object, as a line of `name: value` for each field.
pub(crate) fn json_as_lines(answer: &str) -> Option<String> {
    fn written(value: &Value) -> String {
        match value {
            Value::String(text) => text.replace(['\n', '\r'], " "),
            Value::Array(entries) => Vec::from_iter(entries.iter().map(written)).join(", "),
            other => other.to_string(),
        }
    }
    let json = answer.trim().trim_matches('`').trim_start_matches("json");
    let fields: Map<String, Value> = serde_json::from_str(json).ok()?;
    let line = |(name, value): (&String, &Value)| {
        format!("{}: {}", name.replace('_', " "), written(value))
    };
    Some(Vec::from_iter(fields.iter().map(line)).join("\n"))
}

#[cfg(test)]
mod tests {
    use super::answer_text;

    #[test]
    fn reasoning_and_invisible_characters_go_and_the_models_own_text_stays() {
        for (reply, answer) in [
            ("<THINK>1</THINK><scratchpad>2</scratchpad>3", "3"),
            ("Let me see. <thinking>1</thinking>3", "Let me see. \n3"),
            ("3\n<think>or 4", "3"),
            ("analysisPerhaps 1.assistantfinal3", "3"),
            ("Sco\u{200d}r\u{2060}e", "Score"),
            ("text(\"<think>a</think> 👩\u{200d}🔬\")", "text(\"<think>a</think> 👩\u{200d}🔬\")"),
        ] {
            assert_eq!(answer_text(reply), answer);
        }
    }
}
