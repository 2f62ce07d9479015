//! The options that a question can gain: those of the whole bank, once each.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use viva_stats::Draws;

use super::Settings;
use crate::bank::Question;
use crate::wording::{needs_its_question, normalised, on_one_line};

/// Ordered by digest, so that the order of a bank's files and rows does not change the draw.
#[derive(Serialize, Deserialize)]
pub(super) struct Pool(Vec<Box<str>>);

impl Pool {
    pub fn new(bank: &[Question]) -> Self {
        let mut options: Vec<([u8; 16], &str)> = bank
            .iter()
            .flat_map(|question| &question.options)
            .map(|option| ([0; 16], &**option))
            .collect();
        options
            .par_iter_mut()
            .for_each(|(key, option)| *key = Sha256::digest(normalised(option)).as_chunks().0[0]);
        options.par_sort_unstable();
        options.dedup_by_key(|(key, _)| *key);
        Self(
            options
                .into_par_iter()
                .filter(|(_, option)| !needs_its_question(option))
                .map(|(_, option)| on_one_line(option).into())
                .collect(),
        )
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// A question's options as they are shown, and where its own stand among them.
    pub fn options_for(
        &self,
        question: &Question,
        settings: &Settings,
    ) -> (Vec<String>, Vec<usize>) {
        let mut options: Vec<(String, bool)> = Vec::new();
        for own in question.options.iter().map(|option| (on_one_line(option), true)) {
            if !options.contains(&own) {
                options.push(own);
            }
        }
        let taken: Vec<String> = question.options.iter().map(|option| normalised(option)).collect();
        let wanted = settings.options.saturating_sub(options.len());
        let mut draws = Draws::new(settings.seed, "options", &question.id);
        let candidates = draws.permutation(self.len()).map(|index| &*self.0[index]);
        options.extend(
            candidates
                .filter(|option| !taken.contains(&normalised(option)))
                .take(wanted)
                .map(|option| (option.to_owned(), false)),
        );
        draws.shuffle(&mut options);
        let own = (0..options.len()).filter(|&index| options[index].1).collect();
        (options.into_iter().map(|(option, _)| option).collect(), own)
    }
}
