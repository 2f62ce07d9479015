//! Touches and keys, as the browser's own input, so that a page cannot tell them from a person's.

use std::time::Duration;

use serde_json::{Value, json};

use super::dialog::Dialog;
use super::{BrowserSettings, Tab};
use crate::device::{Confinement, Device, Gesture, LONG_PRESS, Outcome};
use crate::screen::{Point, Screen};

const SWIPE_STEPS: i64 = 8;
/// A finger that rests so long before it lifts does not fling the page.
const REST: Duration = Duration::from_millis(120);

impl Tab {
    fn touch(&self, kind: &str, at: Option<Point>) -> impl Future<Output = Outcome<Value>> + use<> {
        let point = |at: Point| json!({"x": at.x as f64 / self.pixels_per_css, "y": at.y as f64 / self.pixels_per_css});
        self.call(
            "Input.dispatchTouchEvent",
            json!({"type": kind, "touchPoints": Vec::from_iter(at.map(point))}),
        )
    }

    /// `key` is without its type.
    async fn press(&self, mut key: Value) -> Outcome {
        key["type"] = "keyDown".into();
        let down = self.call("Input.dispatchKeyEvent", key.clone());
        let up = json!({"type": "keyUp", "key": key["key"], "windowsVirtualKeyCode": key["windowsVirtualKeyCode"]});
        tokio::try_join!(down, self.call("Input.dispatchKeyEvent", up)).map(drop)
    }

    pub(super) async fn enact(&self, gesture: &Gesture) -> Outcome {
        match *gesture {
            // Sent together, or a busy machine would make a long press of it.
            Gesture::Tap(at) => drop(tokio::try_join!(self.touch("touchStart", Some(at)), self.touch("touchEnd", None))?),
            Gesture::LongPress(at) => {
                self.touch("touchStart", Some(at)).await?;
                tokio::time::sleep(LONG_PRESS).await;
                self.touch("touchEnd", None).await?;
            }
            Gesture::Swipe(from, to) => {
                let along = |start: i64, end: i64, step: i64| start + (end - start) * step / SWIPE_STEPS;
                let at = |step| Point { x: along(from.x, to.x, step), y: along(from.y, to.y, step) };
                let kind = |step| if step == 0 { "touchStart" } else { "touchMove" };
                for sent in Vec::from_iter((0..=SWIPE_STEPS).map(|step| self.touch(kind(step), Some(at(step))))) {
                    sent.await?;
                }
                tokio::time::sleep(REST).await;
                self.touch("touchEnd", None).await?;
            }
            Gesture::Type(ref text) => {
                if let Ok(Value::String(notice)) = self.evaluate(&format!("{}({})", include_str!("pick.js").trim_end(), json!(text))).await? {
                    Some(notice).filter(|notice| !notice.is_empty()).into_iter().for_each(|notice| self.events.notice(notice));
                    // The tap that gave it the focus may have opened its menu.
                    if self.evaluate("document.querySelector('select:open, input:open') !== null").await? == Ok(true.into()) {
                        self.press(json!({"key": "Escape", "windowsVirtualKeyCode": 27})).await?;
                    }
                    return Ok(());
                }
                for mark in text.chars().take_while(|_| self.events.dialog().is_none()) {
                    match mark {
                        ' '..='~' => {
                            let code = if mark.is_ascii_alphanumeric() || mark == ' ' { mark.to_ascii_uppercase() as u32 } else { 0 };
                            self.press(json!({"key": mark, "text": mark, "windowsVirtualKeyCode": code})).await?
                        }
                        _ => drop(self.call("Input.insertText", json!({"text": mark})).await?),
                    }
                }
            }
            Gesture::Erase(_) => {
                self.press(json!({"key": "a", "windowsVirtualKeyCode": 65, "modifiers": 2, "commands": ["selectAll"]})).await?;
                self.press(json!({"key": "Backspace", "windowsVirtualKeyCode": 8, "commands": ["deleteBackward"]})).await?;
            }
            Gesture::Enter => self.press(json!({"key": "Enter", "code": "Enter", "text": "\r", "windowsVirtualKeyCode": 13})).await?,
            Gesture::Back => {
                let history = self.call("Page.getNavigationHistory", json!({})).await?;
                if let Some(earlier) = history["currentIndex"].as_u64().and_then(|current| current.checked_sub(1)) {
                    self.call("Page.navigateToHistoryEntry", json!({"entryId": history["entries"][earlier as usize]["id"]})).await?;
                }
            }
        }
        Ok(())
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
