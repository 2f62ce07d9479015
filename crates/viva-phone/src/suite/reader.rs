//! A suite from YAML, TOML or JSON, or from a Markdown table with a row of tasks for each app.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};
use viva_files::{InvalidInput, Reading, Rejection, Source, invalid};

use super::{App, Practice, Suite, Task};
use crate::agent::Risk;
use crate::app_docs::{AppDocs, Entry};
use crate::device::{Confinement, DeviceKind, FILES, Start, Viewport};
use crate::lenient::normalised;

const VERSION: u64 = 1;
const MAX_STEPS: usize = 1000;
/// The apps of AppAgent's test set, which names no packages.
const PACKAGES: [(&str, &str); 9] = [
    ("google maps", "com.google.android.apps.maps"),
    ("x", "com.twitter.android"),
    ("telegram", "org.telegram.messenger"),
    ("temu", "com.einnovation.temu"),
    ("youtube", "com.google.android.youtube"),
    ("spotify", "com.spotify.music"),
    ("yelp", "com.yelp.android"),
    ("gmail", "com.google.android.gm"),
    ("clock", "com.google.android.deskclock"),
];

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Contents {
    version: Option<u64>,
    device: Option<String>,
    serve: Option<PathBuf>,
    screen: Viewport,
    within: Vec<String>,
    max_steps: Option<usize>,
    allow: Vec<Risk>,
    start: Vec<Start>,
    apps: BTreeMap<String, AppContents>,
    tasks: Vec<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct AppContents {
    start: Vec<Start>,
    practice: Vec<Practice>,
    notes: Option<String>,
    documents: Vec<Entry>,
}

fn of_table(text: &str) -> Value {
    let rows = text.lines().map(str::trim).filter(|line| line.starts_with('|'));
    let rows = rows.skip_while(|row| !row.chars().all(|mark| "|-: ".contains(mark))).skip(1);
    let tasks = rows.flat_map(|row| {
        let mut cells = row.trim_matches('|').split('|').map(str::trim);
        let app = cells.next().unwrap_or_default();
        let start = PACKAGES.iter().find(|(name, _)| name.eq_ignore_ascii_case(app)).map(|(_, package)| json!({"launch": package}));
        (1..).zip(cells).filter(|(_, cell)| !cell.is_empty()).map(move |(number, cell): (u32, _)| {
            json!({"name": format!("{}-{number}", viva_report::slug(&app.to_lowercase())), "app": app, "instruction": cell, "start": start})
        })
    });
    json!({"device": "android", "tasks": Value::from_iter(tasks)})
}

impl Suite {
    /// Paths in it are taken from `folder`. A task that cannot be used is named and left out.
    pub fn read(source: Source, folder: &Path) -> Result<(Self, Reading), InvalidInput> {
        let file = source.name().to_owned();
        let document = if source.extension() == "md" {
            of_table(&source.into_text()?)
        } else {
            source.into_document()?
        };
        let mut document = normalised(match document {
            Value::Null => json!({}),
            Value::Array(tasks) => json!({"tasks": tasks}),
            document => document,
        });
        if let Some(site) = document.get_mut("within").filter(|site| site.is_string()) {
            *site = json!([site]);
        }
        viva_files::check_version(&document["version"], VERSION, &file)?;
        let contents =
            Contents::deserialize(document).map_err(|error| format!("{file}: {error}. Mend it"))?;
        let Viewport { width, height, scale, .. } = contents.screen;
        if [width, height]
            .iter()
            .any(|&side| !(100.0..=4000.0).contains(&(f64::from(side) * scale)))
        {
            return Err(format!(
                "{file}: the screen's sides, times its scale, must be from 100 to 4000. Mend them"
            )
            .into());
        }
        let folder = std::path::absolute(folder.join(".")).unwrap_or_else(|_| folder.to_owned());
        let placed = |steps: Vec<Start>| {
            Vec::from_iter(steps.into_iter().map(|step| match step {
                Start::Install(apk) => Start::Install(folder.join(apk)),
                step => step,
            }))
        };
        let app = |(name, own): (String, AppContents)| {
            let docs = AppDocs { notes: Vec::from_iter(own.notes), entries: own.documents };
            (
                name,
                App {
                    start: placed([contents.start.clone(), own.start].concat()),
                    practice: own.practice,
                    allow: contents.allow.clone(),
                    docs,
                    demonstrations: Vec::new(),
                },
            )
        };
        let named = contents.device.as_deref().and_then(DeviceKind::parse).map(|(kind, _)| kind);
        let named_apps = Vec::from_iter(contents.apps.keys().cloned());
        let mut suite = Self {
            kind: named.unwrap_or_default(),
            base: contents
                .device
                .filter(|_| named.is_none())
                .or(contents.serve.as_ref().map(|_| FILES.to_owned())),
            folder: contents.serve.map(|served| folder.join(served)),
            viewport: contents.screen,
            within: Confinement(contents.within),
            apps: contents.apps.into_iter().map(app).collect(),
            tasks: Vec::new(),
        };
        let mut reading = Reading::default();
        for (number, entry) in (1..).zip(contents.tasks) {
            let name = entry["name"].as_str().map(|name| format!(", {name}")).unwrap_or_default();
            let entry = if entry.is_string() { json!({"instruction": entry}) } else { entry };
            let task = Task::deserialize(entry)
                .map_err(|error| invalid!("{error}. Mend it"))
                .and_then(|mut task| {
                    task.start = placed(task.start);
                    task.max_steps = task.max_steps.or(contents.max_steps);
                    task.allow.extend(&contents.allow);
                    task.name_if_nameless();
                    if !named_apps.is_empty()
                        && !task.app.is_empty()
                        && !named_apps.contains(&task.app.to_lowercase())
                    {
                        return Err(invalid!(
                            "its app is not among `apps`. Add it there, or choose from {}",
                            named_apps.join(", ")
                        )
                        .to_string()
                        .into());
                    }
                    suite.vet(&task).map(|()| task)
                });
            match task {
                Ok(task) => {
                    let app = suite.apps.entry(task.app.to_lowercase()).or_insert_with(|| App {
                        start: placed(contents.start.clone()),
                        allow: contents.allow.clone(),
                        ..App::default()
                    });
                    if suite.base.is_none() && task.needs(Some(app)).any(|kind| !kind.shows_pages())
                    {
                        suite.kind = DeviceKind::Android;
                    }
                    suite.tasks.push(task);
                }
                Err(cause) => reading
                    .rejections
                    .push(Rejection { place: format!("{file} (task {number}{name})"), cause }),
            }
        }
        Ok((suite, reading))
    }

    fn vet(&self, task: &Task) -> Result<(), InvalidInput> {
        let problems = [
            (task.text().trim().is_empty(), "it has no instruction. Write one"),
            (
                self.tasks.iter().any(|other| other.name == task.name),
                "an earlier task has its name. Give it another",
            ),
            (
                task.max_steps.is_some_and(|steps| !(1..=MAX_STEPS).contains(&steps)),
                "max_steps is not from 1 to 1000. Mend it",
            ),
            (
                task.open_ended && !task.checks.is_empty(),
                "it is open-ended, and has checks. Drop one or the other",
            ),
            (
                task.checks
                    .iter()
                    .chain(&task.milestones)
                    .chain(&task.ends_when)
                    .any(super::Check::expects_nothing),
                "a check says nothing to expect. Give its text, or a command's `output` or `contains`",
            ),
        ];
        problems
            .into_iter()
            .find(|(is_so, _)| *is_so)
            .map_or(Ok(()), |(_, cause)| Err(cause.into()))
    }
}
