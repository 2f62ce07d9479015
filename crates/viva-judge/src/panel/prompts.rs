//! What a judge, or a model with documents, is sent.

use serde::{Deserialize, Serialize};
use serde_json::json;
use viva_files::InvalidInput;
use viva_run::{Template, Templates};

use super::case::{Case, Prompt};
use super::fastchat::FastChatPrompts;
use crate::questions::Question;

#[derive(Serialize, Deserialize)]
pub struct Prompts {
    pub templates: Templates,
    /// They take the place of `grade.jinja` and `compare.jinja`.
    fastchat: Option<FastChatPrompts>,
    few_shot: bool,
}

impl Prompts {
    pub fn new(
        own: Vec<Template>,
        fastchat: Option<FastChatPrompts>,
        few_shot: bool,
    ) -> Result<Self, InvalidInput> {
        let templates = viva_run::built_in_templates![
            "grade.jinja",
            "compare.jinja",
            "criterion.jinja",
            "grounding.jinja",
            "verdict.jinja",
            "documents.jinja",
            "parts.jinja"
        ];
        Ok(Self { templates: Templates::new(templates, own)?, fastchat, few_shot })
    }

    pub fn are_fastchats(&self) -> bool {
        self.fastchat.is_some()
    }

    fn own(&self, name: &str, case: &Case<'_>, criterion: &str) -> Result<Prompt, InvalidInput> {
        let variables =
            json!({"case": case.variables(), "few_shot": self.few_shot, "criterion": criterion});
        Ok(Prompt {
            name: format!("viva-{name}"),
            system: None,
            user: self.templates.render(&format!("{name}.jinja"), &variables)?,
        })
    }

    /// For a grade, or with two models' answers for a choice.
    pub(crate) fn assessment(&self, case: &Case<'_>) -> Result<Prompt, InvalidInput> {
        match &self.fastchat {
            Some(fastchat) => fastchat.prompt(case),
            None => self.own(if case.answers.len() == 1 { "grade" } else { "compare" }, case, ""),
        }
    }

    /// Without a criterion, for whether the answer keeps to the documents.
    pub(crate) fn criterion(
        &self,
        case: &Case<'_>,
        criterion: Option<&str>,
    ) -> Result<Prompt, InvalidInput> {
        self.own(
            if criterion.is_some() { "criterion" } else { "grounding" },
            case,
            criterion.unwrap_or_default(),
        )
    }

    pub(crate) fn bare_verdict(&self, markers: &[&str]) -> Result<String, InvalidInput> {
        Ok(self.templates.render("verdict.jinja", &json!({"markers": markers}))?)
    }

    /// The system prompt under which a question is answered.
    pub(crate) fn briefing(&self, question: &Question) -> Result<Option<String>, InvalidInput> {
        let documents = (!question.context.is_empty()).then(|| {
            self.templates.render("documents.jinja", &json!({"documents": question.context}))
        });
        let parts =
            Vec::from_iter(question.system.clone().into_iter().chain(documents.transpose()?));
        Ok((!parts.is_empty()).then(|| parts.join("\n\n")))
    }
}
