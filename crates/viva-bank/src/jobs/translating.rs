//! A question in the other language, with its options in the same order.

use std::collections::HashMap;

use serde_json::json;
use viva_grade::Labelled;
use viva_model::ModelError;

use super::flaws::{Flaw, has_distinct_options};
use super::{Draft, LINE, TaskContext, is_in_chinese};
use crate::bank::Question;
use crate::language::Language;
use crate::wording::{label_key, on_one_line};

impl TaskContext<'_> {
    /// `names` gives labels in the other language, by their keys.
    pub(super) async fn translate(
        &self,
        original: &Question,
        to: Option<Language>,
        names: &HashMap<String, String>,
    ) -> Result<Draft, ModelError> {
        let to_chinese =
            to.map_or(!is_in_chinese(&original.question), |to| to == Language::Chinese);
        if to_chinese == is_in_chinese(&original.question) {
            return Ok(Draft { question: Some(original.clone()), ..Draft::default() });
        }
        let options = Vec::from_iter(original.options.iter().map(|option| on_one_line(option)));
        let variables = json!({"question": original.question, "options": options, "language": if to_chinese { "Simplified Chinese" } else { "English" }});
        let lines = String::from_iter(
            (1..=options.len()).map(|number| format!(r#" "\nOption {number}: " LINE"#)),
        );
        let read = |reply: &str| {
            let fields = Labelled::of(reply, &["Question", "Option"]);
            let own = fields
                .fields
                .iter()
                .filter(|(label, _)| *label == "Option")
                .map(|(_, text)| text.lines().next().unwrap_or_default().to_owned());
            // The key follows its option's place, so the numbers must run in order.
            let number = |line: &str| {
                line.to_lowercase()
                    .trim_start_matches(|mark: char| !mark.is_alphabetic())
                    .strip_prefix("option")?
                    .trim_start()
                    .split(|mark: char| !mark.is_ascii_digit())
                    .next()?
                    .parse::<usize>()
                    .ok()
            };
            let is_in_order = reply.lines().filter_map(number).eq(1..=options.len());
            Some((fields.first("Question")?.to_owned(), Vec::from_iter(own))).filter(
                |(question, own)| is_in_order && !question.is_empty() && own.len() == options.len(),
            )
        };
        let grammar = format!("start: \"Question: \" LINE{lines}\n{LINE}");
        let (reply, reading) = self
            .ask((&self.job.model, viva_store::SUBJECT), "translate", &variables, grammar, read)
            .await?;
        let Some((stem, options)) = reading else {
            return Ok(Draft { reply, flaw: Some(Flaw::Unreadable), ..Draft::default() });
        };
        let right =
            original.options.iter().zip(&options).find(|(option, _)| **option == original.answer);
        let mut question = Question {
            answer: right.map(|(_, option)| option.clone()).unwrap_or_default(),
            labels: original
                .labels
                .iter()
                .map(|label| names.get(&label_key(label)).unwrap_or(label).clone())
                .collect(),
            question: stem,
            options,
            ..original.clone()
        };
        // Nobody has checked this wording, and no release has had it.
        let origin = question.origin.get_or_insert_default();
        (origin.translated_by, origin.checked_by, origin.release, origin.released) =
            (self.author(), String::new(), String::new(), String::new());
        // Symbols and short names are the same in both languages.
        let stays = |old: &str, new: &str| {
            let letters =
                old.chars().filter(|mark| mark.is_lowercase() || viva_model::is_chinese(*mark));
            letters.count() > 12 && is_in_chinese(new) != to_chinese
        };
        let is_left = stays(&original.question, &question.question)
            || stays(&original.options.concat(), &question.options.concat());
        let flaw = is_left
            .then_some(Flaw::WrongLanguage)
            .or((!has_distinct_options(&question)).then_some(Flaw::OptionsAlike));
        Ok(Draft { question: Some(question), flaw, reply, ..Draft::default() })
    }
}
