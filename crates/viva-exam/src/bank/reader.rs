//! Gathers any number of files into one bank, and gives each question its id.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::path::Path;

use rayon::prelude::*;
use sha2::{Digest, Sha256};
use viva_files::{Encoding, ReadOptions, Source};

use super::answer::{AnswerFormat, AnswerReader, shortened, without_letter};
use super::draft::Draft;
use super::layout::{self, Drafts};
use super::{Bank, BankError, Problem, Question, columns, place};
use crate::wording::label_key;

#[derive(Default)]
pub struct BankReader {
    encoding: Option<Encoding>,
    answer_format: Option<AnswerFormat>,
    bank: Bank,
    /// The file and sheet of each table so far.
    tables: Vec<(String, Option<String>)>,
    /// Where each content first stood, as table and line.
    contents: HashMap<[u8; 16], (usize, u64)>,
    /// How many questions have wanted each id.
    ids: HashMap<String, u32>,
}

impl BankReader {
    pub fn new(encoding: Option<Encoding>, answer_format: Option<AnswerFormat>) -> Self {
        Self { encoding, answer_format, ..Self::default() }
    }

    /// A file `in_folder`, beside others, is taken to hold one subject and to be named for it.
    pub fn add(&mut self, source: Source, in_folder: bool) -> Result<(), BankError> {
        let file = source.name().to_owned();
        let subject = subject_in_name(&source, in_folder);
        let options = ReadOptions { encoding: self.encoding, is_key_field: columns::is_question };
        let mut tables = Vec::new();
        let guess = source.read_tables(&options, |table| {
            tables.push((table.sheet.map(str::to_owned), layout::read(table)))
        })?;

        let has_rows = |drafts: &Drafts| !drafts.drafts.is_empty() || !drafts.rejections.is_empty();
        if !tables.iter().any(|(_, drafts)| drafts.as_ref().is_ok_and(has_rows)) {
            let cause = tables.into_iter().find_map(|(_, drafts)| drafts.err());
            return Err(BankError::NotABank {
                file,
                cause: cause.unwrap_or_else(|| "it holds no questions. Add some".to_owned()),
            });
        }
        if let Some(encoding) = guess {
            self.bank.notes.push(format!("{file}: read as {encoding}. If its text looks wrong, name the encoding with --encoding"));
        }
        for (sheet, drafts) in tables {
            match drafts {
                Ok(drafts) => {
                    self.tables.push((file.clone(), sheet));
                    self.add_table(drafts, subject.as_deref());
                }
                Err(cause) => self.bank.notes.push(format!(
                    "{file} [{}] is passed over: {cause}",
                    sheet.unwrap_or_default()
                )),
            }
        }
        Ok(())
    }

    pub fn finish(mut self) -> Bank {
        unify_spellings(&mut self.bank.questions);
        self.bank
    }

    fn add_table(
        &mut self,
        Drafts { drafts, rejections, titles, options_by_position }: Drafts,
        subject: Option<&str>,
    ) {
        let table = self.tables.len() - 1;
        let first_problem = self.bank.problems.len();
        if let Some(&line) = titles.last() {
            let note = format!(
                "{}: taken as {} above the table",
                self.place((table, line)),
                if titles.len() > 1 { "the last of the titles" } else { "a title" }
            );
            self.bank.notes.push(note);
        }
        if let Some(count) = options_by_position.filter(|&count| count != 4) {
            let file = &self.tables[table].0;
            self.bank.notes.push(format!("{file}: with no header, each row is read as a question, {count} options and the answer. If that is wrong, add a header"));
        }
        for (line, message) in rejections {
            self.report(line, message, true);
        }
        let answers = AnswerReader::new(&drafts, self.answer_format);
        let is_lettered = 10 * drafts.iter().filter(|draft| is_lettered(&draft.options)).count()
            >= 9 * drafts.len();
        let resolved: Vec<_> = drafts.par_iter().map(|draft| answers.resolve(draft)).collect();
        let mut inferred_start = None;
        self.bank.questions.reserve(drafts.len());
        self.contents.reserve(drafts.len());
        self.ids.reserve(drafts.len());
        for (mut draft, resolved) in drafts.into_iter().zip(resolved) {
            match resolved {
                Ok((right, format)) => {
                    if self.answer_format.is_none() && draft.convention != Some(format) {
                        inferred_start = [AnswerFormat::From0, AnswerFormat::From1]
                            .iter()
                            .position(|&start| start == format)
                            .or(inferred_start);
                    }
                    if is_lettered {
                        strip_letters(&mut draft.options);
                    }
                    self.add_question(draft, right, subject);
                }
                Err(message) => self.report(draft.line, message, true),
            }
        }
        if let Some(start) = inferred_start {
            let file = &self.tables[table].0;
            self.bank.notes.push(format!("{file}: numbers as answers are read as positions from {start}, as the rows imply. --answer-format overrides that"));
        }
        self.bank.problems[first_problem..].sort_by_key(|problem| problem.line);
    }

    fn add_question(&mut self, draft: Draft, right: usize, file_subject: Option<&str>) {
        let Draft { line, id, mut subject, question, options: given, mut labels, .. } = draft;
        let answer = given[right].clone();
        let mut options: Vec<String> = Vec::with_capacity(given.len());
        let mut repeated = None;
        for option in given.into_iter().filter(|option| !option.is_empty()) {
            if options.contains(&option) { repeated = Some(option) } else { options.push(option) }
        }
        if let Some(option) = repeated {
            self.report(
                line,
                format!(
                    "the option \"{}\" is repeated, and counts once. Replace the copy",
                    shortened(&option)
                ),
                false,
            );
        }
        if labels.is_empty() {
            subject = file_subject.map(str::to_owned);
            labels.extend(subject.clone());
        }

        let mut content = Sha256::new();
        for text in [&question, &answer].into_iter().chain(&options) {
            content.update(text);
            content.update([0]);
        }
        let content: [u8; 16] = content.finalize().as_chunks().0[0];
        let here = (self.tables.len() - 1, line);
        let earlier = self.contents.get(&content).copied();
        self.contents.entry(content).or_insert(here);

        let wanted = match (id, subject) {
            (Some(id), Some(subject)) if !id.starts_with(&format!("{subject}/")) => {
                format!("{subject}/{id}")
            }
            (Some(id), _) => id,
            (None, _) => hex::encode(&content[..8]),
        };
        let id = self.unused_id(&wanted);
        if let Some(earlier) = earlier {
            self.report(
                line,
                format!(
                    "the question repeats {}, and both are kept. Remove one",
                    self.place(earlier)
                ),
                false,
            );
        } else if id != wanted {
            self.report(
                line,
                format!(
                    "the id \"{}\" is taken, so this question has \"{}\". Give it its own",
                    shortened(&wanted),
                    shortened(&id)
                ),
                false,
            );
        }
        self.bank.questions.push(Question { id, question, options, answer, labels });
    }

    fn unused_id(&mut self, wanted: &str) -> String {
        let mut id = wanted.to_owned();
        loop {
            let uses = self.ids.entry(id.clone()).or_default();
            *uses += 1;
            if *uses == 1 {
                return id;
            }
            id = format!("{id}#{uses}");
        }
    }

    fn place(&self, (table, line): (usize, u64)) -> String {
        let (file, sheet) = &self.tables[table];
        place(file, sheet.as_deref(), line)
    }

    fn report(&mut self, line: u64, message: String, rejected: bool) {
        let (file, sheet) = self.tables.last().cloned().unwrap_or_default();
        self.bank.problems.push(Problem { file, sheet, line, message, rejected });
    }
}

/// `History` and `history` are one label, spelled as most rows spell it.
fn unify_spellings(questions: &mut [Question]) {
    let mut uses: HashMap<&str, usize> = HashMap::new();
    for label in questions.iter().flat_map(|question| &question.labels) {
        *uses.entry(label).or_default() += 1;
    }
    let mut spellings: Vec<(&str, usize)> = uses.into_iter().collect();
    spellings.sort_unstable_by_key(|&(spelling, uses)| (Reverse(uses), spelling));
    let mut usual = HashMap::new();
    let mut corrections = HashMap::new();
    for (spelling, _) in spellings {
        let usual = *usual.entry(label_key(spelling)).or_insert(spelling);
        if usual != spelling {
            corrections.insert(spelling.to_owned(), usual.to_owned());
        }
    }
    for label in questions.iter_mut().flat_map(|question| &mut question.labels) {
        if let Some(usual) = corrections.get(label) {
            label.clone_from(usual);
        }
    }
}

/// `anatomy` for `anatomy_test.csv`, and for the hub's `anatomy/test-00000-of-00001.parquet`.
fn subject_in_name(source: &Source, in_folder: bool) -> Option<String> {
    let stem = source.stem();
    let subject = if stem.contains("-of-0") {
        Path::new(source.name())
            .parent()?
            .file_name()?
            .to_str()
            .filter(|folder| in_folder && *folder != "data")
    } else {
        let split = stem
            .rsplit_once('_')
            .filter(|(_, split)| ["test", "val", "dev"].contains(&split.to_lowercase().as_str()));
        split.map(|(subject, _)| subject).or(in_folder.then_some(stem))
    };
    subject.filter(|subject| !subject.is_empty()).map(str::to_owned)
}

/// Each option begins with its own letter, which would mean nothing among fifty.
fn is_lettered(options: &[String]) -> bool {
    options
        .iter()
        .enumerate()
        .all(|(index, option)| option.is_empty() || without_letter(option, index).is_some())
}

fn strip_letters(options: &mut [String]) {
    if is_lettered(options) {
        for (index, option) in options.iter_mut().enumerate() {
            *option = without_letter(option, index).unwrap_or("").to_owned();
        }
    }
}
