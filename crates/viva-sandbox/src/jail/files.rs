//! The files that an emulator described, from its record of the world and from what commands showed.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::material::Case;
use crate::play::Call;

const USUAL_HOME: &str = "/home/john";
const MAX_FILES: usize = 2000;
const MAX_CONTENT_CHARS: usize = 4000;
const GONE: [&str; 4] = ["deleted", "removed", "gone", "does not exist"];
const MAKERS: [&str; 6] = ["touch ", "mkdir ", "cp ", "mv ", "tee ", ">"];

pub(super) struct Files {
    pub home: String,
    /// Each file's contents; a folder's path ends with a slash.
    pub paths: BTreeMap<String, String>,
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
        let (mut folder, mut made) = (home.clone(), String::new());
        let mut files = Self { home, paths: BTreeMap::new() };
        case.into_iter()
            .flat_map(Case::named_facts)
            .for_each(|(path, fact)| files.note_fact(path, fact, ""));
        for call in calls {
            let (command, output) = (command_of(call).unwrap_or_default(), output_of(call));
            if MAKERS.iter().any(|maker| command.replace("2>", "").contains(maker)) {
                made += command;
            }
            call.world.iter().for_each(|(path, fact)| files.note_fact(path, fact, &made));
            for part in command.split("&&").flat_map(|part| part.split(';')) {
                let words =
                    shlex::split(part.split('|').next().unwrap_or(part)).unwrap_or_default();
                let Some((program, arguments)) = words.split_first() else { continue };
                let operand = arguments
                    .iter()
                    .find(|word| !word.starts_with('-') && !word.contains('>'))
                    .map(|word| files.absolute(&folder, word));
                match (&**program, operand) {
                    _ if output.contains("No such file") => {}
                    ("cd", Some(path)) => {
                        files.add(format!("{path}/"), "", &made);
                        folder = path;
                    }
                    ("cat" | "head" | "tail", Some(path)) => files.add(path, &output, &made),
                    ("ls", path) => {
                        files.note_listing(&path.unwrap_or_else(|| folder.clone()), &output, &made)
                    }
                    ("find" | "du", _) => output.lines().for_each(|line| {
                        let path = match line.trim().split_once(char::is_whitespace) {
                            Some((_size, path)) if program == "du" => path.trim(),
                            _ => line.trim(),
                        };
                        path.contains('/')
                            .then(|| files.add(files.absolute(&folder, path), "", &made));
                    }),
                    _ => {}
                }
            }
        }
        let paths = Vec::from_iter(files.paths.keys().cloned());
        files.paths.retain(|path, _| {
            !paths
                .iter()
                .any(|inner| inner.strip_prefix(path).is_some_and(|rest| rest.starts_with('/')))
        });
        files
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
        format!("/{}", parts.join("/"))
    }

    /// What an earlier command of the agent's names may be its own work, and not part of the start.
    fn add(&mut self, path: String, contents: &str, made: &str) {
        let name = path.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
        if !name.is_empty()
            && !made.contains(name)
            && !path.contains(['\0', '*'])
            && self.paths.len() < MAX_FILES
        {
            let known = self.paths.entry(path).or_default();
            if known.is_empty() {
                *known = viva_model::shortened(contents, MAX_CONTENT_CHARS).replace('\0', "");
            }
        }
    }

    fn note_fact(&mut self, path: &str, fact: &str, made: &str) {
        if path.starts_with(['/', '~'])
            && !GONE.iter().any(|word| fact.to_lowercase().starts_with(word))
        {
            self.add(
                self.absolute("", path) + if path.ends_with('/') { "/" } else { "" },
                fact,
                made,
            );
        }
    }

    fn note_listing(&mut self, listed: &str, output: &str, made: &str) {
        let name = listed.rsplit('/').next().unwrap_or(listed);
        let only_line = Some(output.trim()).filter(|line| !line.contains('\n'));
        let last_name = only_line.and_then(|line| line.rsplit([' ', '/']).next());
        // Given a file, `ls` names just that file.
        if last_name == Some(name) {
            return self.add(listed.to_owned(), "", made);
        }
        let folder = listed
            .rsplit_once('/')
            .filter(|(_, name)| name.contains('*'))
            .map_or(listed, |(folder, _)| folder);
        for line in
            output.lines().filter(|line| !line.starts_with("total ") && !line.ends_with(':'))
        {
            let words = Vec::from_iter(line.split_whitespace());
            let is_long = words.len() > 8
                && words[0].len() >= 9
                && words[0].chars().all(|letter| "-dlrwxst.+@".contains(letter));
            let names = if is_long {
                vec![words[8..].join(" ")]
            } else if output.trim().contains('\n') && !line.contains("  ") {
                vec![line.trim().to_owned()]
            } else {
                words.iter().map(|&word| word.to_owned()).collect()
            };
            for name in names.into_iter().filter(|name| !["", ".", ".."].contains(&&**name)) {
                let is_folder = name.ends_with('/') || (is_long && line.starts_with('d'));
                self.add(self.absolute(folder, &name) + if is_folder { "/" } else { "" }, "", made);
            }
        }
    }
}
