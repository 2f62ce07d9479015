//! Labels that no single row gives.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::path::Path;

use viva_files::Source;

use super::Question;
use crate::wording::label_key;

/// `History` and `history` are one label, spelled as most rows spell it.
pub(super) fn unify_spellings(questions: &mut [Question]) {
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
pub(super) fn subject_in_name(source: &Source, in_folder: bool) -> Option<String> {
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
