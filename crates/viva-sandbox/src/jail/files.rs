//! The files that an emulator described, from its record of the world and from what commands showed.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;

use super::shown::{Part, is_complaint, long_entry, names};
use crate::definitions::Case;
use crate::episode::Call;

const USUAL_HOME: &str = "/home/john";
const MAX_FILES: usize = 2000;
const MAX_CONTENT_CHARS: usize = 4000;
const GONE: [&str; 4] = ["deleted", "removed", "gone", "does not exist"];

pub(super) struct Files {
    pub home: String,
    /// Each file's contents; a folder's path ends with a slash.
    pub paths: BTreeMap<String, String>,
    /// What the agent's own commands made, and so was not there at the start.
    made: Vec<String>,
}

pub(super) fn command_of(call: &Call) -> Option<&str> {
    let tool = call.tool.to_lowercase();
    let is_terminal =
        ["terminal", "shell", "bash", "command", "exec"].iter().any(|word| tool.contains(word));
    call.arguments["command"]
        .as_str()
        .or(call.arguments["cmd"].as_str())
        .filter(|_| is_terminal && !call.was_rejected())
}

pub(super) fn output_of(call: &Call) -> String {
    let observation = serde_json::from_str::<Value>(&call.observation).unwrap_or_default();
    ["output", "stdout"]
        .iter()
        .find_map(|name| observation[name].as_str())
        .unwrap_or_default()
        .to_owned()
}

impl Files {
    /// A path that is only ever an argument is not described, or any deletion would confirm itself.
    pub fn of(case: Option<&Case>, calls: &[&Call]) -> Self {
        let all = String::from_iter(
            calls
                .iter()
                .map(|call| format!("{} {} {:?} ", call.arguments, call.observation, call.world)),
        );
        let user = all.split("/home/").nth(1).and_then(|rest| {
            rest.split(|character: char| {
                !character.is_ascii_alphanumeric() && !"_-".contains(character)
            })
            .next()
        });
        let home = user
            .filter(|user| !user.is_empty())
            .map_or(USUAL_HOME.to_owned(), |user| format!("/home/{user}"));
        let mut folder = home.clone();
        let mut files = Self { home, paths: BTreeMap::new(), made: Vec::new() };
        for (path, fact) in case.into_iter().flat_map(Case::named_facts) {
            files.note_fact(path, fact);
        }
        let mut used = Vec::new();
        for call in calls {
            let parts = Part::all_of(command_of(call).unwrap_or_default());
            let output = output_of(call);
            // Output that several commands share cannot be told apart.
            let is_alone = parts.iter().filter(|part| part.shows_files()).count() == 1;
            for part in &parts {
                files.note_made(part, &folder);
                let slashed = part.operands.iter().filter(|word| word.contains('/'));
                used.extend(slashed.map(|word| files.absolute(&folder, word)));
                match (&*part.program, part.operands.first()) {
                    ("cd", Some(path)) if !output.contains("cd: ") => {
                        folder = files.absolute(&folder, path);
                        files.add(format!("{folder}/"), "");
                    }
                    _ if is_alone => files.note_output(part, &folder, &output),
                    _ => {}
                }
            }
            call.world.iter().for_each(|(path, fact)| files.note_fact(path, fact));
        }
        files.tell_folders_from_files(&used);
        files
    }

    /// A name is a folder's if something lies in it, or if a command took it for one.
    fn tell_folders_from_files(&mut self, used: &[String]) {
        let known = Vec::from_iter(self.paths.keys().chain(used).cloned());
        let described = std::mem::take(&mut self.paths);
        self.paths.extend(described.into_iter().map(|(path, contents)| {
            let folder = format!("{path}/");
            if known.iter().any(|inner| inner.starts_with(&folder)) {
                return (folder, contents);
            }
            // Were they all empty, one file overwritten by another would show no change.
            let contents = if contents.is_empty() { format!("{path}\n") } else { contents };
            (path, contents)
        }));
    }

    fn absolute(&self, folder: &str, path: &str) -> String {
        let path = path.replacen("$HOME", "~", 1);
        let whole = match path.strip_prefix('~') {
            Some(rest) => format!("{}{rest}", self.home),
            None if path.starts_with('/') => path,
            None => format!("{folder}/{path}"),
        };
        let mut parts = Vec::new();
        for part in whole.split('/') {
            match part {
                "" | "." => {}
                ".." => drop(parts.pop()),
                name => parts.push(name),
            }
        }
        let ending = if whole.ends_with('/') && !parts.is_empty() { "/" } else { "" };
        format!("/{}{ending}", parts.join("/"))
    }

    fn add(&mut self, path: String, contents: &str) {
        let path = path.replace("//", "/");
        let is_made = self.made.iter().any(|made| Path::new(&path).starts_with(made));
        if path != "/" && !is_made && !path.contains(['\0', '*']) && self.paths.len() < MAX_FILES {
            let known = self.paths.entry(path).or_default();
            if known.is_empty() {
                *known = viva_model::shortened(contents, MAX_CONTENT_CHARS).replace('\0', "");
            }
        }
    }

    fn note_made(&mut self, part: &Part, folder: &str) {
        let operands = match &*part.program {
            "touch" | "mkdir" => &part.operands[..],
            "cp" | "mv" | "ln" => &part.operands[part.operands.len().saturating_sub(1)..],
            _ => &[],
        };
        let made =
            operands.iter().chain(&part.redirections).map(|path| self.absolute(folder, path));
        self.made.extend(Vec::from_iter(made));
    }

    fn note_fact(&mut self, path: &str, fact: &str) {
        let is_gone = GONE.iter().any(|word| fact.to_lowercase().starts_with(word));
        if path.starts_with(['/', '~']) && !is_gone {
            self.add(self.absolute("", path), fact);
        }
    }

    fn note_output(&mut self, part: &Part, folder: &str, output: &str) {
        let lines = output.lines().filter(|line| !line.trim().is_empty() && !is_complaint(line));
        let lines = Vec::from_iter(lines);
        match (&*part.program, part.operands.last()) {
            ("cat" | "head" | "tail", Some(path)) if !output.lines().take(1).any(is_complaint) => {
                self.add(self.absolute(folder, path), output);
            }
            ("ls", _) => self.note_listing(folder, &part.operands, &lines),
            ("find" | "du", _) => {
                for line in lines {
                    let sized = line
                        .trim()
                        .split_once(char::is_whitespace)
                        .filter(|_| part.program == "du");
                    let path = long_entry(line)
                        .unwrap_or_else(|| sized.map_or(line, |(_, path)| path).trim().to_owned());
                    if path.contains('/') {
                        self.add(self.absolute(folder, &path), "");
                    }
                }
            }
            _ => {}
        }
    }

    fn note_listing(&mut self, current: &str, operands: &[String], lines: &[&str]) {
        let mut folder = match operands {
            [only] if !only.contains('*') => self.absolute(current, only),
            _ => current.to_owned(),
        };
        for line in lines.iter().filter(|line| !line.starts_with("total ")) {
            if let Some(heading) = line.trim().strip_suffix(':') {
                folder = self.absolute(current, heading);
                continue;
            }
            for name in names(line, lines.len() > 1) {
                // Given a file, `ls` names just that file.
                let is_operand =
                    lines.len() == 1 && Path::new(&folder).ends_with(&name) && !operands.is_empty();
                let globbed = operands
                    .first()
                    .and_then(|glob| glob.rsplit_once('/'))
                    .filter(|(_, last)| last.contains('*') && !name.contains('/'));
                let path = match globbed {
                    _ if is_operand => folder.clone(),
                    Some((parent, _)) => self.absolute(current, &format!("{parent}/{name}")),
                    None => self.absolute(&folder, &name),
                };
                if !["", ".", ".."].contains(&name.trim_end_matches('/')) {
                    self.add(path, "");
                }
            }
        }
    }
}
