//! AppAgent's demonstrations: `record.txt`, with a dump and a screenshot for each screen.

use std::path::{Path, PathBuf};

use viva_files::{InvalidInput, Reading, Rejection, Source};

use super::{DemoStep, Demonstration, ScreenSnapshot};
use crate::action::{Action, Aim, Layout, Move};
use crate::app_docs::{Key, Slot};
use crate::screen::{Picture, Screen, Selection, TaggedScreen, parse_dump};

pub(super) const RECORD: &str = "record.txt";
const MAX_STEPS: usize = 1000;

pub(super) fn read(folder: &Path) -> Result<(Demonstration, Reading), InvalidInput> {
    let path = folder.join(RECORD);
    let record = Source::open(&path)?.into_text()?;
    let task =
        Source::open(&folder.join("task_desc.txt")).and_then(Source::into_text).unwrap_or_default();
    let mut demonstration =
        Demonstration { task: task.trim().to_owned(), ..Demonstration::default() };
    let mut reading = Reading::default();
    let lines = (1..).zip(record.lines()).filter(|(_, line)| !line.trim().is_empty());
    let mut lines = Vec::from_iter(lines.map(|(number, line)| (number, line.trim())));
    match lines.iter().position(|(_, line)| line.eq_ignore_ascii_case("stop")) {
        Some(end) => lines.truncate(end),
        None => reading
            .notes
            .push(format!("{} lacks `stop`, so it may have been broken off", path.display())),
    }
    if lines.len() > MAX_STEPS {
        return Err(format!("{} has over {MAX_STEPS} steps. Split it", path.display()).into());
    }
    let mut steps = Vec::<(usize, Option<(Action<Aim>, String)>)>::new();
    for (number, line) in lines {
        match (step(line), steps.last_mut()) {
            // A description with a line end in it carries its uid over.
            (None, Some((_, Some((_, uid)))))
                if !line.contains(":::") && !uid.ends_with(|mark: char| mark.is_ascii_digit()) =>
            {
                uid.extend(["\n", line])
            }
            (step, _) => steps.push((number, step)),
        }
    }
    for (index, (number, step)) in steps.iter().enumerate() {
        let (screen, snapshot) = screen(folder, index + 1);
        let place = format!("{}:{number}", path.display());
        demonstration.screens.push(snapshot);
        demonstration.steps.push(match step {
            Some((action, uid)) => demo_step(action, uid, screen.as_ref()),
            None => {
                let cause = "it is no step such as tap(3):::UID. Mend it".to_owned();
                reading.rejections.push(Rejection { place, cause: cause.into() });
                DemoStep {
                    after: None,
                    words: "an unreadable step".to_owned(),
                    tag: None,
                    lesson: None,
                }
            }
        });
    }
    demonstration.screens.push(screen(folder, steps.len() + 1).1);
    Ok((demonstration, reading))
}

/// The text is not escaped, so the uid is found from the line's end.
fn step(line: &str) -> Option<(Action<Aim>, String)> {
    let (call, uid) = line.rsplit_once(":::").unwrap_or((line, ""));
    let action = match call.strip_prefix("text(").and_then(|rest| rest.split_once(":sep:")) {
        Some((tag, text)) => {
            let text = text.strip_prefix('"')?.strip_suffix("\")")?.to_owned();
            Action::Text { into: Some(Aim::Tag(tag.trim().parse().ok()?)), text }
        }
        None => match Move::parse(&call.replace(":sep:", ", "), Layout::Tags).ok()? {
            Move::Act(action) => action,
            Move::Grid | Move::Finish => return None,
        },
    };
    (action.place().is_some() != uid.is_empty()).then(|| (action, uid.to_owned()))
}

/// Without its dump, or with one that disagrees, the element is known by the recorded uid alone.
fn demo_step(action: &Action<Aim>, uid: &str, screen: Option<&TaggedScreen>) -> DemoStep {
    let located =
        screen.and_then(|screen| Some((action.try_map(|aim| aim.locate(screen)).ok()?, screen)));
    match located
        .filter(|(action, screen)| action.element(screen).is_none_or(|element| element.uid == uid))
    {
        Some((action, screen)) => DemoStep::of(&action, screen),
        None => DemoStep {
            after: None,
            words: action.map(|_| format!("the element {uid}")).in_words(),
            tag: None,
            lesson: Slot::of(action)
                .map(|slot| (Key { uid: uid.to_owned(), ..Key::default() }, slot)),
        },
    }
}

/// A folder that was renamed keeps its files' old names.
fn numbered(folder: &Path, number: usize, extension: &str) -> Option<Vec<u8>> {
    let ending = format!("_{number}.{extension}");
    let mut paths = std::fs::read_dir(folder).ok()?.flatten().map(|entry| entry.path());
    std::fs::read(paths.find(|path: &PathBuf| path.to_string_lossy().ends_with(&ending))?).ok()
}

fn screen(folder: &Path, number: usize) -> (Option<TaggedScreen>, ScreenSnapshot) {
    let tree = numbered(&folder.join("xml"), number, "xml").and_then(|xml| parse_dump(&xml).ok());
    let picture = numbered(&folder.join("raw_screenshots"), number, "png")
        .and_then(|png| Picture::decode(&png).ok());
    let (has_tree, has_picture) = (tree.is_some(), picture.is_some());
    let screen =
        TaggedScreen::of(Screen::recorded(tree.unwrap_or_default(), picture), Selection::AppAgent);
    let snapshot = if has_picture {
        ScreenSnapshot::of(&screen)
    } else {
        ScreenSnapshot::new(screen.listing(), &[])
    };
    (has_tree.then_some(screen), snapshot)
}
