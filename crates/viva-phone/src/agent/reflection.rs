//! What a step did, and so what its element is for.

use serde::{Deserialize, Serialize};
use serde_json::json;
use viva_grade::{Labelled, Unreadable, says_none, word_among};
use viva_model::{ModelError, shortened};

use super::{AgentModel, Question};
use crate::action::LINE;
use crate::demo::{DemoStep, ScreenSnapshot};

const LABELS: [&str; 3] = ["Decision", "Thought", "Documentation"];
const DECISIONS: &[&str] = &["success", "continue", "back", "ineffective"];
const MAX_DOCUMENT_CHARS: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Decision {
    /// Nothing changed.
    Ineffective,
    /// It led where the task cannot go on.
    Back,
    /// Something changed, without progress.
    Continue,
    Success,
}

pub(crate) struct Reflection {
    /// `None` if no reply had one.
    pub decision: Option<Decision>,
    pub document: Option<String>,
    pub reply: String,
}

fn tidied(document: &str) -> Option<String> {
    let document = viva_model::one_line(document);
    (!says_none(&document)).then(|| shortened(&document, MAX_DOCUMENT_CHARS))
}

fn reflection(reply: &str) -> Result<(Decision, Option<String>), Unreadable> {
    let fields = Labelled::of(reply, &LABELS);
    let word = fields.concluded("Decision")?.and_then(|field| word_among(field, DECISIONS));
    let decision = serde_json::from_value(word.map(str::to_uppercase).into());
    match (decision, fields.last("Documentation").and_then(tidied)) {
        (Err(_), _) => Err("it has no Decision: of SUCCESS, CONTINUE, BACK or INEFFECTIVE".into()),
        (Ok(Decision::Ineffective), _) => Ok((Decision::Ineffective, None)),
        (Ok(_), None) => Err("it has no Documentation:".into()),
        (Ok(decision), document) => Ok((decision, document)),
    }
}

impl AgentModel<'_> {
    /// `old` is a document to improve on.
    pub(crate) async fn reflect(
        &self,
        task: &str,
        demo_step: &DemoStep,
        screens: [&ScreenSnapshot; 2],
        old: Option<&str>,
    ) -> Result<Reflection, ModelError> {
        let rules = r#"start: "Decision: " ("INEFFECTIVE" | ("SUCCESS" | "CONTINUE" | "BACK") "\nDocumentation: " LINE)"#;
        let question = Question {
            template: "reflect",
            variables: json!({"task": task, "step": demo_step.words, "tag": demo_step.tag, "old": old}),
            screens: &screens,
            grammar: format!("{rules}\n{LINE}"),
            fields: &[("Decision", DECISIONS), ("Documentation", &[])],
            usual_ending: "\nDecision: SUCCESS\nDocumentation: Opens it.",
        };
        let answer = self.ask(question, reflection).await?;
        let (decision, document) = answer.reading.ok().unzip();
        Ok(Reflection { decision, document: document.flatten(), reply: answer.reply })
    }

    /// Returns the prompt, and the document if there is one.
    pub(crate) async fn describe(
        &self,
        task: &str,
        demo_step: &DemoStep,
        screens: [&ScreenSnapshot; 2],
        old: Option<&str>,
    ) -> Result<(String, Option<String>), ModelError> {
        let question = Question {
            template: "learn",
            variables: json!({"task": task, "step": demo_step.words, "tag": demo_step.tag, "old": old}),
            screens: &screens,
            grammar: format!("start: LINE\n{LINE}"),
            fields: &[("Documentation", &[])],
            usual_ending: " Opens it.",
        };
        let read = |reply: &str| {
            tidied(Labelled::of(reply, &LABELS).first("Documentation").unwrap_or(reply))
                .ok_or("it is empty".into())
        };
        let answer = self.ask(question, read).await?;
        Ok((answer.prompt, answer.reading.ok()))
    }
}
