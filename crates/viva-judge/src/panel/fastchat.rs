//! FastChat's `judge_prompts.jsonl`, filled in as FastChat fills it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use viva_files::{FileError, InvalidInput, ReadOptions, Reading, Source, name_key};

use super::case::{Case, Prompt};

/// Each name's system prompt and template.
#[derive(Default, Serialize, Deserialize)]
pub struct FastChatPrompts(BTreeMap<String, [String; 2]>);

impl FastChatPrompts {
    pub fn read(&mut self, source: Source) -> Result<Reading, FileError> {
        let options =
            ReadOptions { encoding: None, is_key_field: |name| name_key(name) == "prompttemplate" };
        source.read_records(&options, "name, system_prompt and prompt_template", |record| {
            let text = |name: &str| record.get(&[name])?.verbatim();
            let (name, template) = record.text(&["name"]).zip(text("prompttemplate")).ok_or(
                "the row lacks a name or a prompt_template. Give FastChat's judge_prompts.jsonl",
            )?;
            self.0.insert(
                name.to_owned(),
                [text("systemprompt").unwrap_or_default(), template].map(str::to_owned),
            );
            Ok(())
        })
    }

    pub(super) fn prompt(&self, case: &Case<'_>) -> Result<Prompt, InvalidInput> {
        let kind = match (case.answers.len(), case.has_reference()) {
            (1, false) => "single-v1",
            (1, true) => "single-math-v1",
            (_, false) => "pair-v2",
            (_, true) => "pair-math-v1",
        };
        let name = format!("{kind}{}", if case.turn > 1 { "-multi-turn" } else { "" });
        let [system, template] = self
            .0
            .get(&name)
            .ok_or_else(|| format!("--prompts has no prompt named {name}. Add it"))?;
        let renamed = case.is_renamed.then(|| {
            let pieces = template
                .split("Assistant A")
                .map(|piece| piece.replace("Assistant B", "Assistant A"));
            Vec::from_iter(pieces).join("Assistant B")
        });
        let user = filled(renamed.as_ref().unwrap_or(template), |field| value(case, field));
        let user = user.map_err(|field| {
            format!(
                "the prompt {name} has the unknown field {{{field}}}. Mend it, or double its braces"
            )
        })?;
        Ok(Prompt { name, system: Some(system.clone()).filter(|system| !system.is_empty()), user })
    }
}

fn value<'a>(case: &Case<'a>, field: &str) -> Option<&'a str> {
    let (name, turn) = field
        .rsplit_once('_')
        .and_then(|(name, turn)| Some((name, turn.parse().ok()?)))
        .unwrap_or((field, 1_usize));
    let index = turn.checked_sub(1).filter(|&index| index < case.turn)?;
    let texts = match name {
        "question" => &case.question.turns[..],
        "answer" | "answer_a" => case.answers.first()?,
        "answer_b" => case.answers.get(1)?,
        "ref_answer" => return Some(case.references.get(index).map_or("", String::as_str)),
        _ => return None,
    };
    texts.get(index).map(String::as_str)
}

/// As Python's `str.format` does it: in one pass, so that braces in a value stay as they are.
fn filled<'a>(
    mut template: &str,
    value: impl Fn(&str) -> Option<&'a str>,
) -> Result<String, InvalidInput> {
    let mut text = String::new();
    while let Some(start) = template.find(['{', '}']) {
        let (before, rest) = template.split_at(start);
        let (piece, after) = match rest.split_at_checked(2) {
            Some((braces @ ("{{" | "}}"), after)) => (&braces[..1], after),
            _ => {
                let (field, after) = rest[1..].split_once('}').unwrap_or((&rest[1..], ""));
                (value(field).ok_or_else(|| viva_model::shortened(field, 40))?, after)
            }
        };
        text.extend([before, piece]);
        template = after;
    }
    Ok(text + template)
}
