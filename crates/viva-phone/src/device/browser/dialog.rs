//! A page's `confirm`, `prompt` or warning on leaving, as a screen. The page is frozen until it is
//! answered and no screenshot shows it, so it is drawn in a second tab.

use serde::Serialize;
use serde_json::{Value, json};

use super::{BrowserSettings, Tab};
use crate::device::{Confinement, Device, Gesture, Outcome};
use crate::screen::Screen;

#[derive(Clone, Serialize)]
pub(super) struct Dialog {
    pub message: String,
    /// Only a `prompt` has one.
    pub default_text: Option<String>,
    place: String,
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

impl Tab {
    pub(super) async fn look_at_dialog(&mut self, dialog: Dialog) -> Outcome<Screen> {
        let tab = match &mut self.dialog_tab {
            Some(tab) => tab,
            none => {
                let settings =
                    BrowserSettings { viewport: self.viewport, ..BrowserSettings::default() };
                let mut tab =
                    Self::open(self.chromium.clone(), &settings, &Confinement::default()).await?;
                let _ = tab
                    .evaluate(&format!(
                        "{};{};drawDialog({})",
                        include_str!("watch.js"),
                        include_str!("dialog.js"),
                        json!(dialog)
                    ))
                    .await?;
                tab.settle().await?;
                none.insert(Box::new(tab))
            }
        };
        let screen = tab.look().await?;
        Ok(Screen {
            place: dialog.place,
            dialog: Some(dialog.message),
            notices: self.events.take_notices(),
            ..screen
        })
    }

    /// Back cancels it, and Enter accepts it.
    pub(super) async fn perform_in_dialog(&mut self, gesture: &Gesture) -> Outcome {
        // If nobody has seen it yet, the gesture was meant for the page.
        let Some(tab) = &mut self.dialog_tab else { return Ok(()) };
        match gesture {
            Gesture::Back => drop(tab.evaluate("document.querySelector('button').click()").await?),
            Gesture::Enter => drop(tab.evaluate("document.forms[0].requestSubmit()").await?),
            other => tab.enact(other).await?,
        }
        tab.settle().await?;
        match tab.evaluate("answer").await? {
            Ok(answer @ Value::Object(_)) => self.answer_dialog(answer).await,
            _ => Ok(()),
        }
    }

    pub(super) async fn answer_dialog(&mut self, answer: Value) -> Outcome {
        self.dialog_tab = None;
        self.events.forget_dialog();
        self.call("Page.handleJavaScriptDialog", answer).await.map(drop)
    }
}
