//! A browser's logins in a file: its cookies, and the local storage of the site that was open.

use std::io::Write;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use viva_files::{InvalidInput, Source};

use super::Tab;
use crate::device::{DeviceError, Outcome};

const VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
struct Session {
    version: u64,
    cookies: Vec<Value>,
    /// By origin.
    local_storage: Map<String, Value>,
}

fn read(path: &Path) -> Result<Session, InvalidInput> {
    let document =
        Source::open(path).and_then(Source::into_document).map_err(|error| error.to_string())?;
    viva_files::check_version(&document["version"], VERSION, path.display())?;
    Ok(Session::deserialize(document).map_err(|error| {
        format!("{} is no saved session: {error}. Make one with --save-session", path.display())
    })?)
}

impl Tab {
    pub(super) async fn restore(&self, path: &Path) -> Outcome {
        let Session { cookies, local_storage, .. } = read(path).map_err(DeviceError::setup)?;
        self.chromium
            .call(
                "",
                "Storage.setCookies",
                json!({"cookies": cookies, "browserContextId": self.context}),
            )
            .await?;
        // Once for each origin, so that logging out lasts.
        let source = format!(
            "{{ const saved = {}[location.origin]; if (saved && !sessionStorage.vivaRestored) {{ Object.entries(saved).forEach(([key, value]) => localStorage.setItem(key, value)); sessionStorage.vivaRestored = 1; }} }}",
            Value::from(local_storage)
        );
        self.call("Page.addScriptToEvaluateOnNewDocument", json!({"source": source}))
            .await
            .map(drop)
    }

    pub(super) async fn save(&self, path: &Path) -> Outcome {
        let mut local_storage = match path.exists() {
            true => read(path).map_err(DeviceError::setup)?.local_storage,
            false => Map::new(),
        };
        if let Ok(Value::Object(own)) =
            self.evaluate("({[location.origin]: {...localStorage}})").await?
        {
            local_storage.extend(own);
        }
        let mut held = self
            .chromium
            .call("", "Storage.getCookies", json!({"browserContextId": self.context}))
            .await?;
        let cookies = serde_json::from_value(held["cookies"].take()).unwrap_or_default();
        let write = || {
            let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
            // Such a file can be read by its owner alone.
            let mut draft = tempfile::NamedTempFile::new_in(folder.unwrap_or(Path::new(".")))?;
            draft.write_all(
                format!("{:#}\n", json!(Session { version: VERSION, cookies, local_storage }))
                    .as_bytes(),
            )?;
            Ok::<_, std::io::Error>(draft.persist(path)?)
        };
        write().map(drop).map_err(|error| {
            DeviceError::Setup(format!(
                "{} cannot be written: {error}. Name another file",
                path.display()
            ))
        })
    }
}
