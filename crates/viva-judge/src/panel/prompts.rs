//! What a judge, or a model with documents, is sent.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use viva_files::InvalidInput;
use viva_run::{Template, Templates};

use super::fastchat::FastChatPrompts;
use crate::questions::Question;

#[derive(Serialize, Deserialize)]
pub struct Prompts {
    pub templates: Templates,
    /// They take the place of `grade.jinja` and `compare.jinja`.
    fastchat: Option<FastChatPrompts>,
    few_shot: bool,
}

/// One or two models' answers to a question, up to the turn that is judged.
#[derive(Clone)]
pub(crate) struct Case<'a> {
    pub question: &'a Question,
    /// From 1.
    pub turn: usize,
    /// In the order shown.
    pub answers: Vec<&'a [String]>,
    pub references: &'a [String],
    pub solve_first: bool,
    /// The first answer is shown as B's.
    pub is_renamed: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Prompt {
    #[serde(rename = "prompt_name")]
    pub name: String,
    #[serde(rename = "system_prompt")]
    pub system: Option<String>,
    #[serde(rename = "user_prompt")]
    pub user: String,
}

impl<'a> Case<'a> {
    pub fn new(question: &'a Question, turn: usize, answers: Vec<&'a [String]>) -> Self {
        Self { question, turn, answers, references: &[], solve_first: false, is_renamed: false }
    }

    pub fn has_reference(&self) -> bool {
        self.references.get(self.turn - 1).is_some_and(|reference| !reference.trim().is_empty())
    }

    pub fn swapped(&self) -> Self {
        Self { answers: self.answers.iter().rev().copied().collect(), ..self.clone() }
    }

    pub fn texts(&self) -> Vec<&'a str> {
        self.answers
            .iter()
            .flat_map(|answers| answers.iter().take(self.turn))
            .map(String::as_str)
            .collect()
    }

    fn variables(&self) -> Value {
        let Question { system, context, history, rubric, turns, .. } = self.question;
        let turn = |(index, prompt): (usize, &String)| {
            let answers = Vec::from_iter(self.answers.iter().map(|answers| answers.get(index)));
            json!({"number": index + 1, "prompt": prompt, "answers": answers, "reference": self.references.get(index)})
        };
        // No answer can hold the digest of itself, so none can forge the end of its section.
        let mut texts = self.texts();
        texts.sort_unstable();
        let mark = &viva_files::sha256(texts.concat().as_bytes())[..8];
        json!({
            "mark": mark, "system": system, "documents": context, "history": history, "rubric": rubric,
            "turns": Value::from_iter(turns.iter().enumerate().take(self.turn).map(turn)),
            "letters": if self.is_renamed { ["B", "A"] } else { ["A", "B"] },
            "has_reference": self.has_reference(), "solve_first": self.solve_first,
        })
    }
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
