//! A task as someone showed it: the screens, and the steps between them.

mod appagent;
mod recorder;
mod steps;

use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Deserialize;
use serde_json::json;
use viva_files::{InvalidInput, Reading, Source, write_whole};

pub use self::recorder::Recorder;
pub(crate) use self::steps::ScreenSnapshot;
pub use self::steps::{DemoStep, Demonstration};
use crate::screen::TaggedScreen;

const VERSION: u64 = 1;
const FILE: &str = "demo.json";

impl Demonstration {
    pub(crate) fn is_in(folder: &Path) -> bool {
        [FILE, appagent::RECORD].iter().any(|name| folder.join(name).is_file())
    }

    /// Viva's, or AppAgent's.
    pub fn read(folder: &Path) -> Result<(Self, Reading), InvalidInput> {
        let path = folder.join(FILE);
        if !Self::is_in(folder) {
            return Err(format!(
                "{} holds neither {FILE} nor {}. Name a demonstration's folder",
                folder.display(),
                appagent::RECORD
            )
            .into());
        } else if !path.exists() {
            return appagent::read(folder);
        }
        let document = Source::open(&path)?.into_document()?;
        viva_files::check_version(&document["version"], VERSION, path.display())?;
        let mut demonstration = Self::deserialize(document)
            .map_err(|error| format!("{}: {error}. Mend it, or record it again", path.display()))?;
        for (number, screen) in (1..).zip(&mut demonstration.screens) {
            screen.picture = BASE64_STANDARD
                .encode(std::fs::read(folder.join(format!("{number}.jpg"))).unwrap_or_default());
        }
        Ok((demonstration, Reading::default()))
    }

    /// `before` replaces the last screen, which may have changed while the person looked at it.
    pub(crate) fn add(
        &mut self,
        before: &TaggedScreen,
        demo_step: DemoStep,
        after: Option<&TaggedScreen>,
    ) {
        self.screens.truncate(self.steps.len());
        self.screens.extend([
            ScreenSnapshot::of(before),
            after.map(ScreenSnapshot::of).unwrap_or_default(),
        ]);
        self.steps.push(demo_step);
    }

    fn undo(&mut self) -> Option<DemoStep> {
        let undone = self.steps.pop()?;
        self.screens.truncate(self.steps.len() + 1);
        if let Some(last) = self.steps.last_mut() {
            last.after = last.after.take().or(self.screens.last().cloned());
        }
        Some(undone)
    }

    /// Only the last step's pictures are new.
    fn save(&self, folder: &Path) -> std::io::Result<()> {
        if self.steps.is_empty() {
            return std::fs::remove_dir_all(folder);
        }
        std::fs::create_dir_all(folder)?;
        let _ = std::fs::remove_file(folder.join(format!("{}.jpg", self.screens.len() + 1)));
        for (index, screen) in self.screens.iter().enumerate().rev().take(2) {
            write_whole(&folder.join(format!("{}.jpg", index + 1)), |out| {
                out.write_all(&screen.jpeg())
            })?;
        }
        let screens =
            Vec::from_iter(self.screens.iter().map(|screen| json!({"listing": screen.listing})));
        let document =
            json!({"version": VERSION, "task": self.task, "steps": self.steps, "screens": screens});
        write_whole(&folder.join(FILE), |out| writeln!(out, "{document:#}"))
    }
}
