//! One cell's contents as a text, as options or as labels.

use viva_files::{Cell, parse_json};

use super::answer::without_letter;
use crate::wording::composed;

pub(super) fn text(cell: &Cell, what: &str) -> Result<String, String> {
    match cell {
        Cell::Unreadable(shown) => {
            Err(format!("the {what} is {shown}, not text. Retype it as text"))
        }
        _ => cell
            .text()
            .map(composed)
            .ok_or_else(|| format!("the {what} is a list or an object. Give it as one text")),
    }
}

/// Options in order. An empty one stays, because it holds a letter's place.
pub(super) fn options(cell: &Cell) -> Result<Vec<String>, String> {
    let text_field = |fields: &[(String, Cell)]| {
        fields.iter().position(|(name, _)| ["text", "content", "value"].contains(&name.as_str()))
    };
    match cell {
        Cell::List(entries) => entries
            .iter()
            .map(|entry| match entry {
                Cell::Map(fields) => {
                    text(text_field(fields).map_or(entry, |field| &fields[field].1), "option")
                }
                _ => text(entry, "option"),
            })
            .collect(),
        Cell::Map(fields) => match text_field(fields) {
            Some(field) => options(&fields[field].1),
            None => {
                // Keys are letters or numbers, and the answer refers to them.
                let mut fields: Vec<_> = fields.iter().collect();
                fields.sort_by_key(|(name, _)| (name.len(), name.to_lowercase()));
                fields.into_iter().map(|(_, option)| text(option, "option")).collect()
            }
        },
        _ => {
            let joined = text(cell, "list of options")?;
            if let Some(list) = written_list(&joined) {
                return options(&list);
            }
            let parted = |separator: char| {
                joined.contains(separator).then(|| parts(joined.split(separator)))
            };
            Ok(parted('\n')
                .or_else(|| lettered_run(&joined))
                .or_else(|| "|;；".chars().find_map(parted))
                .unwrap_or_else(|| parts([&*joined])))
        }
    }
}

pub(super) fn labels(cell: &Cell, commas_part: bool) -> Vec<String> {
    if let Cell::List(entries) = cell {
        return parts(entries.iter().filter_map(Cell::text));
    }
    let joined = cell.text().unwrap_or("");
    if let Some(list @ Cell::List(_)) = written_list(joined) {
        return labels(&list, commas_part);
    }
    let plain = ['\n', ';', '；', '|'];
    let commas_part = commas_part && !joined.contains(plain);
    let mut depth = 0;
    parts(joined.split(|character| {
        depth +=
            i32::from(matches!(character, '(' | '（')) - i32::from(matches!(character, ')' | '）'));
        depth <= 0
            && (plain.contains(&character) || commas_part && matches!(character, ',' | '，' | '、'))
    }))
}

fn parts<'a>(pieces: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    pieces.into_iter().map(str::trim).filter(|piece| !piece.is_empty()).map(composed).collect()
}

/// `A. one B. two C. three`, on one line.
fn lettered_run(joined: &str) -> Option<Vec<String>> {
    without_letter(joined, 0)?;
    let mut starts = vec![0];
    let mut after_gap = false;
    for (offset, character) in joined.char_indices() {
        if after_gap && without_letter(&joined[offset..], starts.len()).is_some() {
            starts.push(offset);
        }
        after_gap = character.is_whitespace() || "|;；".contains(character);
    }
    starts.push(joined.len());
    let pieces = starts
        .windows(2)
        .map(|span| joined[span[0]..span[1]].trim_end().trim_end_matches(['|', ';', '；']));
    (starts.len() > 2).then(|| parts(pieces))
}

/// A list written into a cell by JSON, Python or NumPy.
fn written_list(text: &str) -> Option<Cell> {
    if !text.starts_with(['[', '{']) {
        return None;
    }
    parse_json(text).ok().or_else(|| {
        let mut characters = text.strip_prefix('[')?.strip_suffix(']')?.chars();
        let mut entries = Vec::new();
        while let Some(quote) =
            characters.find(|&character| !character.is_whitespace() && character != ',')
        {
            if !matches!(quote, '\'' | '"') {
                return None;
            }
            let mut entry = String::new();
            loop {
                match characters.next()? {
                    '\\' => entry.push(escaped(&mut characters)?),
                    character if character == quote => break,
                    character => entry.push(character),
                }
            }
            entries.push(Cell::Text(entry));
        }
        Some(Cell::List(entries))
    })
}

fn escaped(characters: &mut std::str::Chars<'_>) -> Option<char> {
    let digits = match characters.next()? {
        'n' => return Some('\n'),
        't' => return Some('\t'),
        'r' => return Some('\r'),
        'x' => 2,
        'u' => 4,
        'U' => 8,
        other => return Some(other),
    };
    char::from_u32(u32::from_str_radix(&characters.take(digits).collect::<String>(), 16).ok()?)
}
