//! A question in the other language, with its options in the same order.

use std::collections::HashMap;

use serde_json::json;
use viva_model::ModelError;
use viva_run::Labelled;

use super::flaws::{Flaw, has_distinct_options};
use super::{Desk, Draft, LINE, is_in_chinese};
use crate::bank::Question;
use crate::exam::Language;
use crate::wording::{label_key, on_one_line};

impl Desk<'_> {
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
            Some((fields.first("Question")?.to_owned(), Vec::from_iter(own)))
                .filter(|(question, own)| !question.is_empty() && own.len() == options.len())
        };
        let grammar = format!("start: \"Question: \" LINE{lines}\n{LINE}");
        let (reply, reading) = self
            .ask((&self.workshop.model, viva_run::SUBJECT), "translate", &variables, grammar, read)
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
        let is_prose = original.question.chars().filter(|mark| mark.is_alphabetic()).count() > 8;
        let flaw = match () {
            () if is_prose && is_in_chinese(&question.question) != to_chinese => {
                Some(Flaw::WrongLanguage)
            }
            () if !has_distinct_options(&question) => Some(Flaw::OptionsAlike),
            () => None,
        };
        Ok(Draft { question: Some(question), flaw, reply, ..Draft::default() })
    }
}
