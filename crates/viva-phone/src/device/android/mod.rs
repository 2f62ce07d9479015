//! An Android device, through the adb server.

mod adb;
mod capture;
mod touches;
mod typing;

use std::time::{Duration, Instant};

use async_trait::async_trait;
use serde_json::Value;
use viva_model::shortened;

use self::adb::{Adb, Output, quoted};
pub use self::touches::{Stroke, Touches};
use super::{Device, DeviceError, Gesture, LONG_PRESS, LONGEST_SETTLING, Outcome, Start};
use crate::device::ScriptError;
use crate::screen::{Picture, Screen};

const SWIPE_MS: u128 = 400;
/// Two screenshots so far apart must be alike.
const STILLNESS: Duration = Duration::from_millis(150);
const BACK: &str = "input keyevent 4";
const ENTER: &str = "input keyevent 66";

pub(super) struct Android {
    adb: Adb,
}

impl Android {
    pub async fn connect(serial: &str, deadline: Duration) -> Outcome<Self> {
        Ok(Self { adb: Adb::connect(serial, deadline).await? })
    }

    /// `what` names the command in an error. Android's tools often fail with a status of 0.
    async fn run(&self, command: &str, what: &str) -> Outcome<String> {
        let output = self.adb.shell(command).await?;
        let text = output.text();
        let is_complaint = |line: &&str| {
            ["Error", "Failed", "Failure", "Exception", "java.lang.", "Security exception"]
                .iter()
                .any(|start| line.starts_with(start))
        };
        match text.lines().find(is_complaint) {
            None if output.status == 0 => Ok(text),
            complaint => {
                let hint = if text.contains("INJECT_EVENTS") {
                    "Turn on \"USB debugging (Security settings)\""
                } else {
                    "Try it with `adb shell`"
                };
                let said =
                    shortened(complaint.or(text.lines().next()).unwrap_or("no message"), 200);
                Err(DeviceError::Unable(format!(
                    "{} could not {what}: {said}. {hint}",
                    self.adb.serial
                )))
            }
        }
    }

    async fn launch(&self, package: &str) -> Outcome {
        // `resolve-activity` gives a chooser for an app with two icons, as debug builds often have.
        let resolving = format!(
            "cmd package query-activities --brief -a android.intent.action.MAIN -c android.intent.category.LAUNCHER {}",
            quoted(package)
        );
        let listing = self.adb.shell(&resolving).await?.text();
        let is_own =
            |line: &&str| line.starts_with(&format!("{package}/")) && !line.contains("leakcanary");
        let activity = listing.lines().map(str::trim).find(is_own);
        let activity = activity.ok_or_else(|| {
            DeviceError::Unable(format!("{} has no app {package} to launch. Install it, or check its name with `adb shell pm list packages`", self.adb.serial))
        })?;
        self.run(&format!("am start -W -S -n {}", quoted(activity)), &format!("launch {package}"))
            .await
            .map(drop)
    }
}

#[async_trait]
impl Device for Android {
    async fn prepare(&mut self, step: &Start) -> Outcome {
        let command = match step {
            Start::Open(link) => {
                format!("am start -W -a android.intent.action.VIEW -d {}", quoted(link))
            }
            Start::Clear(package) => format!("pm clear {}", quoted(package)),
            Start::Grant { package, permission } => {
                format!("pm grant {} {}", quoted(package), quoted(permission))
            }
            Start::Command(command) => command.clone(),
            Start::Launch(package) => return self.launch(package).await,
            Start::Script(_) => {
                return Err(DeviceError::Unable(
                    "a script needs a browser. Give a URL as --device".to_owned(),
                ));
            }
            Start::Install(apk) => {
                return match self.adb.install(apk).await? {
                    said if said.contains("Success") => Ok(()),
                    said => Err(DeviceError::Unable(format!(
                        "{} was not installed: {said}. Try it with `adb install`",
                        apk.display()
                    ))),
                };
            }
        };
        self.run(&command, &format!("run `{command}`")).await.map(drop)
    }

    async fn settle(&mut self) -> Outcome {
        let (begun, mut last) = (Instant::now(), None::<Picture>);
        while begun.elapsed() < LONGEST_SETTLING {
            tokio::time::sleep(STILLNESS).await;
            let Some(picture) = capture::screenshot(&self.adb).await? else { break };
            if last.is_some_and(|last| last.looks_like(&picture)) {
                break;
            }
            last = Some(picture);
        }
        Ok(())
    }

    async fn look(&mut self) -> Outcome<Screen> {
        capture::screen(&self.adb).await
    }

    async fn perform(&mut self, gesture: &Gesture) -> Outcome {
        let commands = match gesture {
            Gesture::Tap(at) => vec![format!("input tap {} {}", at.x, at.y)],
            Gesture::LongPress(at) => {
                vec![format!("input swipe {0} {1} {0} {1} {2}", at.x, at.y, LONG_PRESS.as_millis())]
            }
            Gesture::Swipe(from, to) => {
                vec![format!("input swipe {} {} {} {} {SWIPE_MS}", from.x, from.y, to.x, to.y)]
            }
            Gesture::Type(text) => typing::commands(&self.adb, text).await?,
            Gesture::Erase(count) => typing::erasures(*count),
            Gesture::Back => vec![BACK.to_owned()],
            Gesture::Enter => vec![ENTER.to_owned()],
        };
        for command in commands {
            self.run(&command, "take the input").await?;
        }
        Ok(())
    }

    async fn query(&mut self, code: &str) -> Outcome<Result<Value, ScriptError>> {
        match self.adb.shell(code).await? {
            // The shell's own, for a program that it cannot find or run.
            output @ Output { status: 126 | 127, .. } => Err(DeviceError::Unable(format!(
                "{} cannot run `{code}`: {}. Mend the check",
                self.adb.serial,
                shortened(&output.text(), 200)
            ))),
            output => Ok(Ok(output.text().into())),
        }
    }

    fn is_real_phone(&self) -> bool {
        !self.adb.serial.starts_with("emulator-")
    }

    async fn touches(&mut self) -> Outcome<Touches> {
        Touches::follow(&self.adb).await
    }
}
