//! An app's documents as one TOML file, which is added to without disturbing a person's edits.

use std::fs;
use std::fs::File;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;
use toml_edit::{ArrayOfTables, DocumentMut, Item, Table, value};
use viva_files::{InvalidInput, Source, name_key, write_whole};

use super::{AppDocs, Entry};

const VERSION: u64 = 1;
const LIST: &str = "element";
const BLANK: &str =
    "# What an agent is told of this app's elements. Edit it freely.\nversion = 1\nnotes = \"\"\n";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Contents {
    version: Option<u64>,
    notes: String,
    element: Vec<Value>,
}

pub(super) fn read(source: Source) -> Result<AppDocs, InvalidInput> {
    let file = source.name().to_owned();
    let document = crate::normalised(source.into_document()?);
    viva_files::check_version(&document["version"], VERSION, &file)?;
    let contents =
        Contents::deserialize(document).map_err(|error| format!("{file}: {error}. Mend it"))?;
    let entry = |(number, entry): (u32, Value)| match Entry::deserialize(entry) {
        Ok(entry) if !entry.name().is_empty() => Ok(entry),
        Ok(_) => {
            Err(format!("{file} (element {number}): it names no element. Give it an id or a label"))
        }
        Err(error) => Err(format!("{file} (element {number}): {error}. Mend it")),
    };
    Ok(AppDocs {
        notes: Vec::from_iter(Some(contents.notes).filter(|notes| !notes.trim().is_empty())),
        entries: (1..).zip(contents.element).map(entry).collect::<Result<_, _>>()?,
    })
}

/// Puts the lessons and notes into the file as it is now, which another run may also be adding to.
/// A document that is there stays, unless it `replaces`.
pub(crate) fn keep(path: &Path, lessons: &AppDocs, replaces: bool) -> Result<(), InvalidInput> {
    let unwritable = |error: std::io::Error| {
        format!("{} cannot be written: {error}. Name another folder with --docs", path.display())
    };
    let folder =
        path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    fs::create_dir_all(folder).map_err(unwritable)?;
    // Where a folder cannot be locked, the write is still whole.
    let _lock = File::open(folder).inspect(|folder| drop(folder.lock()));
    let text = if path.exists() { Source::open(path)?.into_text()? } else { BLANK.to_owned() };
    let mut docs =
        read(Source::from_bytes(&path.display().to_string(), text.clone().into_bytes()))?;
    let mut document: DocumentMut =
        text.parse().map_err(|error| format!("{}: {error}. Mend it", path.display()))?;
    let notes = docs.notes.concat();
    let fresh = Vec::from_iter(
        lessons.notes.iter().filter(|note| !notes.contains(*note)).map(|note| &**note),
    );
    if !fresh.is_empty() {
        document.retain(|name, _| name == "notes" || !name.eq_ignore_ascii_case("notes"));
        document["notes"] = value(format!("{notes}\n{}", fresh.join("\n")).trim());
    }
    let spelling = document
        .iter()
        .map(|(name, _)| name)
        .find(|name| name.eq_ignore_ascii_case(LIST))
        .unwrap_or(LIST)
        .to_owned();
    let list = document.entry(&spelling).or_insert(Item::ArrayOfTables(ArrayOfTables::new()));
    let tables = list.as_array_of_tables_mut().ok_or_else(|| {
        format!("{}: write each element under its own [[{LIST}]]", path.display())
    })?;
    for lesson in &lessons.entries {
        let place = docs.entries.iter().position(|entry| entry.is_about_the_same(lesson));
        docs.add(lesson);
        if place.is_none() {
            tables.push(Table::new());
        }
        let Some(table) = tables.get_mut(place.unwrap_or(docs.entries.len() - 1)) else {
            continue;
        };
        for (name, text) in serde_json::json!(lesson).as_object().into_iter().flatten() {
            let fresh = toml_edit::Value::from(text.as_str().unwrap_or_default());
            let name = &table
                .iter()
                .map(|(own, _)| own)
                .find(|own| name_key(own) == name_key(name))
                .unwrap_or(name)
                .to_owned();
            match table.get_mut(name).and_then(Item::as_value_mut) {
                None => table[name] = fresh.into(),
                Some(old)
                    if old.as_str() != text.as_str() && (replaces || old.as_str() == Some("")) =>
                {
                    let comments = old.decor().clone();
                    *old = fresh;
                    *old.decor_mut() = comments;
                }
                Some(_) => {}
            }
        }
    }
    Ok(write_whole(path, |out| write!(out, "{document}")).map_err(unwritable)?)
}
