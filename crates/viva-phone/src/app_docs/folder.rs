//! Where an app's documents and demonstrations lie: Viva's file, beside a folder laid out as AppAgent's.

use std::path::{Path, PathBuf};

use viva_files::{InvalidInput, Reading, Rejection, Source, invalid, name_key};

use super::{AppDocs, Entry, Origin, Slot, file};
use crate::demo::Demonstration;
use crate::literal;

const FOLDERS: [(&str, Origin); 2] =
    [("demo_docs", Origin::Demonstrated), ("auto_docs", Origin::Explored)];
const DEMOS: &str = "demos";

pub struct DocsFolder {
    pub file: PathBuf,
    folder: PathBuf,
}

/// In order of name. A folder that does not exist has none.
fn children(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths = Vec::from_iter(
        entries
            .filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."))
            .map(|entry| entry.path()),
    );
    paths.sort();
    paths
}

fn texts_in(folder: &Path) -> impl Iterator<Item = PathBuf> {
    children(folder)
        .into_iter()
        .filter(|path| path.extension().is_some_and(|end| end.eq_ignore_ascii_case("txt")))
}

impl DocsFolder {
    /// `docs` holds every app's, or is this app's own file or folder.
    pub fn of(docs: &Path, app: &str) -> Result<Self, InvalidInput> {
        if name_key(app).is_empty() || app.starts_with('.') || app.contains(['/', '\\']) {
            return Err(format!(
                "\"{app}\" cannot name a file of documents. Give --app a plain name"
            )
            .into());
        }
        if docs.extension().is_some_and(|end| end == "toml") {
            return Ok(Self { file: docs.to_owned(), folder: docs.with_extension("") });
        }
        let docs =
            Some(docs.join("apps")).filter(|inner| inner.is_dir()).unwrap_or(docs.to_owned());
        let named = |name: String, is_folder: bool| {
            let is_it = |path: &PathBuf| {
                path.is_dir() == is_folder
                    && name_key(&path.file_name().unwrap_or_default().to_string_lossy())
                        == name_key(&name)
            };
            children(&docs).into_iter().find(is_it).unwrap_or_else(|| docs.join(name))
        };
        let folder = named(app.replace(' ', ""), true);
        let is_own =
            [FOLDERS[0].0, FOLDERS[1].0, DEMOS].iter().any(|inner| docs.join(inner).is_dir())
                || docs.file_name().is_some_and(|name| name.to_string_lossy().ends_with("_docs"));
        Ok(Self {
            file: named(format!("{}.toml", app.replace(' ', "")), false),
            folder: if is_own && !folder.is_dir() { docs } else { folder },
        })
    }

    pub fn demos(&self) -> PathBuf {
        self.folder.join(DEMOS)
    }

    /// Viva's file, and then AppAgent's documents. One of those that cannot be read is named and left out.
    pub fn docs(&self) -> Result<(AppDocs, Reading), InvalidInput> {
        let mut docs = if self.file.exists() {
            file::read(Source::open(&self.file)?)?
        } else {
            AppDocs::default()
        };
        let mut reading = Reading::default();
        let own = FOLDERS
            .into_iter()
            .find(|(name, _)| self.folder.ends_with(name))
            .map(|(_, source)| source);
        let folders = FOLDERS.map(|(name, source)| (self.folder.join(name), source));
        for (folder, source) in
            folders.into_iter().chain([(self.folder.clone(), own.unwrap_or_default())])
        {
            for path in texts_in(&folder) {
                let place = path.display().to_string();
                let uid = path.file_stem().unwrap_or_default().to_string_lossy();
                let text = Source::open(&path)
                    .and_then(Source::into_text)
                    .map_err(|error| invalid!("{}", error.fault));
                let added = text.and_then(|text| import(&mut docs, &uid, source, &text));
                reading.rejections.extend(added.err().map(|cause| Rejection { place, cause }));
            }
        }
        Ok((docs, reading))
    }

    /// Adds to Viva's file what it lacks.
    pub fn keep(&self, docs: &AppDocs) -> Result<(), InvalidInput> {
        file::keep(&self.file, docs, false)
    }

    /// Oldest first. AppAgent's explorations lie among them, and are none.
    pub fn demonstrations(&self) -> Vec<PathBuf> {
        children(&self.demos()).into_iter().filter(|folder| Demonstration::is_in(folder)).collect()
    }
}

/// Forks add keys of their own, or write plain prose about a tap.
fn import(docs: &mut AppDocs, uid: &str, source: Origin, text: &str) -> Result<(), InvalidInput> {
    let pairs = match text.trim() {
        dict if dict.starts_with('{') => {
            literal::dict(dict).ok_or("it is not a Python dict of strings. Mend it")?
        }
        prose => vec![("tap".to_owned(), prose.to_owned())],
    };
    let mut entry = Entry { uid: uid.to_owned(), source, ..Entry::default() };
    for (key, document) in pairs.iter().filter(|(_, document)| !document.trim().is_empty()) {
        match Slot::ALL.into_iter().find(|slot| slot.names().0 == key) {
            Some(slot) => document.trim().clone_into(entry.slot_mut(slot)),
            None => {
                let note = format!("{key}(): {}", document.trim());
                docs.notes.extend(
                    (!docs.notes.iter().any(|notes| notes.contains(&note))).then_some(note),
                );
            }
        }
    }
    // Viva's file may hold an edited copy.
    if entry.documents().next().is_some()
        && !docs.entries.iter().any(|known| known.is_about_the_same(&entry))
    {
        docs.entries.push(entry);
    }
    Ok(())
}
