//! A page's `confirm`, `prompt` or warning on leaving, as a screen. The page is frozen until it is
//! answered and no screenshot shows it, so it is drawn in a second tab.

use serde::Serialize;
use serde_json::{Value, json};

#[derive(Clone, Serialize)]
pub(super) struct Dialog {
    pub message: String,
    /// Only a `prompt` has one.
    pub default_text: Option<String>,
    pub place: String,
}

impl Dialog {
    pub fn of(event: &Value) -> Self {
        let text = |name: &str| event[name].as_str().unwrap_or_default().to_owned();
        let message = match event["type"] == "beforeunload" {
            true => "Leave this page? Changes may not be saved.".to_owned(),
            false => text("message"),
        };
        Self {
            message,
            default_text: (event["type"] == "prompt").then(|| text("defaultPrompt")),
            place: text("url"),
        }
    }

    pub fn acceptance(&self) -> Value {
        json!({"accept": true, "promptText": self.default_text.as_deref().unwrap_or_default()})
    }
}
