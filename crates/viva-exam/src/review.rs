//! A person's decisions on a file of questions. Only a question's own line is ever changed, and a
//! rejected one stays in the file.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use serde::Deserialize;
use serde_json::{Value, json};
use viva_files::{Source, write_whole};

use crate::bank::Question;
use crate::release::Manifest;

pub struct Review {
    pub path: PathBuf,
    writing: Mutex<()>,
}

pub struct Row {
    line: usize,
    pub question: Question,
    pub confidence: Value,
    /// Of its line, so that a decision on an older wording can be refused.
    pub digest: String,
}

pub enum Decision {
    /// As it stands after any edits.
    Accept {
        question: String,
        options: Vec<String>,
        answer: String,
        labels: Vec<String>,
    },
    Reject,
}

impl Review {
    pub fn open(path: &Path) -> Result<Self, String> {
        let (review, name) =
            (Self { path: path.to_owned(), writing: Mutex::default() }, path.display());
        if Manifest::of_folder(path.parent().unwrap_or(Path::new("")))?.is_some() {
            return Err(format!("{name} is part of a release, which never changes. Review a copy"));
        } else if review.rows()?.is_empty() || path.extension().is_some_and(|end| end == "gz") {
            return Err(format!(
                "{name} is not plain JSON lines with id, question, options, answer and labels. Make such a file with `viva bank convert`"
            ));
        }
        Ok(review)
    }

    fn read(&self) -> Result<(Vec<String>, Vec<Row>), String> {
        let text = Source::open(&self.path)
            .and_then(Source::into_text)
            .map_err(|error| error.to_string())?;
        let row = |(line, text): (usize, &str)| {
            let mut value: Value = serde_json::from_str(text).ok().filter(Value::is_object)?;
            Some(Row {
                line,
                question: Question::deserialize(&value).ok()?,
                confidence: value.get_mut("confidence").map(Value::take).unwrap_or_default(),
                digest: viva_files::sha256(text.as_bytes()),
            })
        };
        Ok((
            text.lines().map(str::to_owned).collect(),
            text.lines().enumerate().filter_map(row).collect(),
        ))
    }

    /// As the file is now.
    pub fn rows(&self) -> Result<Vec<Row>, String> {
        Ok(self.read()?.1)
    }

    pub fn decide(
        &self,
        index: usize,
        digest: &str,
        person: &str,
        decision: Decision,
    ) -> Result<(), String> {
        let _turn = self.writing.lock().unwrap_or_else(PoisonError::into_inner);
        let (mut lines, rows) = self.read()?;
        let row = rows
            .get(index)
            .filter(|row| row.digest == digest)
            .ok_or("The question has changed meanwhile. Reload it, and decide again.")?;
        let (old, by) = (&row.question, format!("person:{person}"));
        let (mut origin, mut value) = (
            old.origin.clone().unwrap_or_default(),
            serde_json::from_str::<Value>(&lines[row.line]).map_err(|error| error.to_string())?,
        );
        (origin.checked_by, origin.rejected) = (by.clone(), matches!(decision, Decision::Reject));
        origin.labels_unchecked = false;
        if let Decision::Accept { question, options, answer, labels } = decision {
            let is_repeated = |(place, option): (usize, &String)| options[..place].contains(option);
            if question.is_empty()
                || options.len() < 2
                || !options.contains(&answer)
                || options.iter().enumerate().any(is_repeated)
            {
                return Err("A question needs its text and two or more different options, of which one is marked right. Go back and mend it.".to_owned());
            }
            if (&question, &options, &answer) != (&old.question, &old.options, &old.answer) {
                origin.edited_by.clone_from(&by);
            }
            if labels != old.labels {
                origin.labelled_by = by;
                value.as_object_mut().map(|fields| fields.shift_remove("confidence"));
            }
            (value["question"], value["options"], value["answer"], value["labels"]) =
                (json!(question), json!(options), json!(answer), json!(labels));
        }
        value["origin"] = json!(origin);
        lines[row.line] = value.to_string();
        write_whole(&self.path, |out| writeln!(out, "{}", lines.join("\n"))).map_err(|error| {
            format!(
                "{} cannot be written: {error}. Check its permissions and the free space",
                self.path.display()
            )
        })
    }
}
