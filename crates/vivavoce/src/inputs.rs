//! Reads the files of records that a command names, and tells the user what was wrong with them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use viva_arena::{Answers, Arena, Vote, VoteReader};
use viva_files::{FileError, Reading, Rejection, Source, TABLE_EXTENSIONS};
use viva_judge::{Judging, Question, QuestionReader};
use viva_run::{Evaluation, Template, Templates};
use viva_store::{Input, NewRun, Run, Store, StoreError};

use crate::failure::{Failure, Outcome};
use crate::models::recorded_pin;
use crate::{banks, data_sets, terminal};

/// So many rows in a row with the same fault are named together. A file of the wrong kind would
/// otherwise fill the terminal.
const LONG_RUN: usize = 20;

pub const PROMPTS: &str = "set of prompts";
pub const ANSWERS: &str = "set of answers";

/// What has been read so far.
#[derive(Default)]
pub struct Inputs {
    pub list: Vec<Input>,
    pub rejected: u64,
    /// The user has seen them.
    pub warnings: Vec<String>,
    /// Of the files in a folder, if they are not tables.
    pub extensions: Option<&'static [&'static str]>,
    /// What `starter` names.
    pub starter: Option<fn() -> Source>,
}

/// The user's own, each under its file's name.
pub fn templates(paths: &[PathBuf]) -> Outcome<Vec<Template>> {
    let template = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        Ok(Template { name, source: Source::open(path)?.into_text()? })
    };
    paths.iter().map(template).collect()
}

/// What is wanted of votes besides their winners.
#[derive(Clone, Copy, Default)]
pub struct Wanted {
    pub styles: bool,
    /// Each names its judge, or else its file; and a panel's members each have theirs.
    pub judges: bool,
    /// Which answers each was cast on.
    pub answers: bool,
}

impl Wanted {
    pub const ANSWERS: Self = Self { styles: false, judges: false, answers: true };
}

impl Inputs {
    /// For what was not read from one file, so that its JSON stands for it.
    pub fn add_digest(
        &mut self,
        role: &str,
        path: &Path,
        value: &impl serde::Serialize,
    ) -> Outcome {
        let (name, sha256) =
            (path.display().to_string(), viva_files::sha256(&serde_json::to_vec(value)?));
        self.list.push(Input { role: role.to_owned(), name, sha256 });
        Ok(())
    }

    /// `recorded` are the models whose answers were read.
    pub fn add_to<'a>(self, run: &mut NewRun, recorded: impl Iterator<Item = &'a str>) {
        run.provenance.inputs.extend(self.list);
        run.provenance.models.extend(recorded.map(recorded_pin));
        run.rejected += self.rejected;
        run.warnings.extend(self.warnings);
    }

    pub fn warn(&mut self, message: String) {
        terminal::warning(&message);
        self.warnings.push(message);
    }

    pub fn reject(&mut self, rejections: &[Rejection]) {
        for alike in rejections.chunk_by(|left, right| left.cause == right.cause) {
            match alike {
                [first, .., last] if alike.len() >= LONG_RUN => {
                    terminal::rejected(format!(
                        "{} rows from {} to {last}",
                        alike.len(),
                        first.place
                    ));
                }
                few => few.iter().for_each(terminal::rejected),
            }
        }
        self.rejected += rejections.len() as u64;
    }

    pub fn note(&mut self, Reading { rejections, notes }: Reading) {
        self.reject(&rejections);
        notes.into_iter().for_each(|note| self.warn(note));
    }

    pub fn note_prompts(&mut self, templates: &Templates, has_own: bool) {
        let all = String::from_iter(templates.list.iter().map(|template| &*template.source));
        let name = if has_own { "built in, and the user's own" } else { "built in" };
        self.list.push(Input {
            role: PROMPTS.to_owned(),
            name: name.to_owned(),
            sha256: viva_files::sha256(all.as_bytes()),
        });
    }

    pub fn read(
        &mut self,
        arguments: &[impl AsRef<Path>],
        role: &str,
        mut read: impl FnMut(Source) -> Result<Reading, FileError>,
    ) -> Outcome {
        for argument in arguments {
            for file in
                data_sets::expand(argument.as_ref(), self.extensions.unwrap_or(TABLE_EXTENSIONS))?
            {
                let starter = self
                    .starter
                    .filter(|_| file == Path::new(data_sets::STARTER) && !file.exists());
                let source =
                    starter.map_or_else(|| data_sets::open(&file), |starter| Ok(starter()))?;
                let input = banks::input(role, &source);
                if self.list.iter().any(|known| {
                    known.role == role
                        && known.sha256 == input.sha256
                        && Path::new(&known.name).file_name() == Path::new(&input.name).file_name()
                }) {
                    self.warn(format!("{} is named twice, and read once", input.name));
                    continue;
                }
                self.list.push(input);
                self.note(read(source)?);
            }
        }
        Ok(())
    }

    pub fn questions(&mut self, arguments: &[PathBuf]) -> Outcome<Vec<Question>> {
        let mut reader = QuestionReader::default();
        self.starter = Some(viva_judge::starter_questions);
        self.read(arguments, "set of questions", |source| reader.read(source))?;
        some(reader.questions, "question", arguments)
    }

    pub fn answers(&mut self, arguments: &[PathBuf], role: &str) -> Outcome<Answers> {
        let mut answers = Answers::default();
        self.read(arguments, role, |source| answers.read(source))?;
        Ok(Answers { models: some(answers.models, "answer", arguments)? })
    }

    /// Each argument is a file, a folder, a data set, or a run that holds votes. With none, the
    /// votes of all the store's arenas.
    pub fn votes(
        &mut self,
        arguments: &[PathBuf],
        store: &Path,
        wanted: Wanted,
    ) -> Outcome<Vec<Vote>> {
        let (mut reader, mut runs) = (VoteReader::new(wanted.styles, wanted.answers), Vec::new());
        for argument in arguments {
            match run_named(argument, store)? {
                Some(run) => runs.push(run),
                None => self.read(
                    &[argument],
                    if wanted.judges { "verdicts" } else { "votes" },
                    |source| {
                        let (first, file) = (reader.votes.len(), Arc::<str>::from(source.stem()));
                        let reading = reader.read(source)?;
                        let nameless = reader.votes[first..]
                            .iter_mut()
                            .filter(|vote| wanted.judges && vote.voter.is_none());
                        nameless.for_each(|vote| vote.voter = Some(file.clone()));
                        Ok(reading)
                    },
                )?,
            }
        }
        let has_files = runs.len() < arguments.len();
        if arguments.is_empty() {
            runs.extend(
                Store::open(store)?.runs()?.into_iter().rev().filter(|run| run.kind == Arena::KIND),
            );
        }
        let mut ids = std::collections::HashSet::new();
        runs.retain(|run| ids.insert(run.id.clone()));
        for run in &runs {
            reader.votes.extend(stored_votes(&Store::open(store)?, run, wanted)?);
        }
        if !has_files && reader.votes.is_empty() {
            return Err(Failure::refused(format!(
                "{} holds no votes. Collect some with `viva arena serve`, or name a file of votes",
                arguments.first().map_or(store, PathBuf::as_path).display()
            )));
        }
        some(reader.votes, "vote", arguments)
    }
}

/// A file or a data set of that name goes first.
pub fn run_named(argument: &Path, store: &Path) -> Outcome<Option<Run>> {
    if data_sets::exists(argument) {
        return Ok(None);
    }
    match Store::open(store)?.find(&argument.to_string_lossy()) {
        Err(StoreError::NoSuchRun { .. }) => Err(Failure::refused(format!(
            "{}: there is no such file, folder, data set or run. Check the path, or see `viva data list` and `viva runs`",
            argument.display()
        ))),
        run => Ok(Some(run?)),
    }
}

fn stored_votes(store: &Store, run: &Run, wanted: Wanted) -> Outcome<Vec<Vote>> {
    match &*run.kind {
        Arena::KIND => Ok(Arena::votes(store, run, wanted.styles)?),
        Judging::KIND => Ok(Judging::votes(store, run, wanted.judges)?),
        kind => Err(Failure::refused(format!(
            "run {} is of the kind \"{kind}\", which has no votes. Name an arena or a judged run",
            run.id
        ))),
    }
}

fn some<T>(found: Vec<T>, noun: &str, arguments: &[PathBuf]) -> Outcome<Vec<T>> {
    if found.is_empty() {
        let names = Vec::from_iter(arguments.iter().map(|argument| argument.to_string_lossy()));
        return Err(Failure::refused(format!(
            "{}: no {noun} could be read. Name a file that has some, or mend the rows named above",
            names.join(", ")
        )));
    }
    Ok(found)
}
