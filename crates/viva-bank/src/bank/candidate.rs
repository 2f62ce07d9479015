//! A table's drafts as questions, each with the id that it would like.

use rayon::prelude::*;
use sha2::{Digest, Sha256};
use viva_files::InvalidInput;

use super::Question;
use super::answer::AnswerReader;
use super::answer_format::{AnswerFormat, without_letter};
use super::draft::Draft;

/// Drafts are turned so many at a time, so that a large table is never in memory twice.
const BATCH: usize = 4096;

pub(super) struct Candidate {
    pub question: Question,
    /// A digest of the question, its options and its answer.
    pub content: [u8; 16],
    pub repeated_option: Option<String>,
    /// The format in which the answer was read, if that was a guess.
    pub inferred_format: Option<AnswerFormat>,
}

/// Each draft's line, with its question or the reason why it gives none.
pub(super) fn candidates(
    drafts: Vec<Draft>,
    forced: Option<AnswerFormat>,
    file_subject: Option<&str>,
) -> impl Iterator<Item = (u64, Result<Candidate, InvalidInput>)> {
    let answers = AnswerReader::new(&drafts, forced);
    // A rare row of `A. niger`, `B. subtilis` and `C. albicans` is not lettered.
    let strips_letters =
        10 * drafts.iter().filter(|draft| is_lettered(&draft.options)).count() >= drafts.len();
    let turn = move |mut draft: Draft| {
        let line = draft.line;
        let candidate = answers.resolve(&draft).map(|(right, format)| {
            if strips_letters {
                strip_letters(&mut draft.options);
            }
            let is_inferred = forced.is_none()
                && (format == AnswerFormat::From1 || draft.convention != Some(format));
            Candidate {
                inferred_format: is_inferred.then_some(format),
                ..Candidate::new(draft, right, file_subject)
            }
        });
        (line, candidate)
    };
    let mut drafts = drafts.into_iter();
    let batches = std::iter::from_fn(move || {
        Some(Vec::from_iter(drafts.by_ref().take(BATCH))).filter(|batch| !batch.is_empty())
    });
    batches.flat_map(move |batch| batch.into_par_iter().map(&turn).collect::<Vec<_>>())
}

impl Candidate {
    fn new(draft: Draft, right: usize, file_subject: Option<&str>) -> Self {
        let Draft {
            id, mut subject, question, mut options, mut answer, mut labels, origin, ..
        } = draft;
        answer.clone_from(&options[right]);
        options.retain(|option| !option.is_empty());
        let mut repeated_option = None;
        for index in (1..options.len()).rev() {
            if options[..index].contains(&options[index]) {
                repeated_option = Some(options.remove(index));
            }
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
        let id = match (id, subject) {
            (Some(id), Some(subject)) if !id.starts_with(&format!("{subject}/")) => {
                format!("{subject}/{id}")
            }
            (Some(id), _) => id,
            (None, _) => hex::encode(&content[..8]),
        };
        Self {
            question: Question { id, question, options, answer, labels, origin },
            content,
            repeated_option,
            inferred_format: None,
        }
    }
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
