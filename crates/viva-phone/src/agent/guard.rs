//! Whether a step would pay, send or delete.

use serde::{Deserialize, Serialize};
use serde_json::json;
use viva_model::ModelError;
use viva_run::Labelled;

use super::{Mind, Question, first_word};
use crate::action::LINE;
use crate::demo::Glimpse;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Risk {
    Pay,
    Send,
    Delete,
    /// The guard gave no readable answer, which is not taken for a yes.
    Unknown,
}

impl std::fmt::Display for Risk {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(match self {
            Self::Pay => "may pay",
            Self::Send => "may send",
            Self::Delete => "may delete",
            Self::Unknown => "could not be assessed",
        })
    }
}

fn read(reply: &str) -> Result<Option<Risk>, String> {
    let bare = Some(reply).filter(|reply| reply.split_whitespace().count() == 1);
    match &*first_word(
        Labelled::of(reply, &["Reason", "Risk"]).last("Risk").or(bare).unwrap_or_default(),
    ) {
        "none" => Ok(None),
        "pay" | "pays" => Ok(Some(Risk::Pay)),
        "send" | "sends" => Ok(Some(Risk::Send)),
        "delete" | "deletes" => Ok(Some(Risk::Delete)),
        _ => Err("it has no line that says Risk: and then none, pay, send or delete".to_owned()),
    }
}

impl Mind<'_> {
    /// It is told neither the task nor the agent's reasons, which could talk it round.
    pub(crate) async fn assess(
        &self,
        words: &str,
        screen: &Glimpse,
    ) -> Result<Option<Risk>, ModelError> {
        let question = Question {
            template: "guard",
            variables: json!({"step": words}),
            screens: &[screen],
            grammar: format!(
                "start: \"Reason: \" LINE \"\\nRisk: \" (\"none\" | \"pay\" | \"send\" | \"delete\")\n{LINE}"
            ),
            usual_ending: "\nRisk: none",
        };
        Ok(self.ask(question, read).await?.reading.unwrap_or(Some(Risk::Unknown)))
    }
}
