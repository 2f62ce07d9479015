//! Learns to place questions in a taxonomy, from questions that have been placed.

mod calibration;
mod features;
mod file;
mod svm;
mod training;

use std::collections::HashMap;

use rayon::prelude::*;
use serde::Serialize;

use self::calibration::{Calibration, Tree};
use self::svm::{Example, LinearSvm};
use crate::bank::Question;

pub struct Labeller {
    /// Each label's names from the top down, parents first.
    paths: Vec<Vec<String>>,
    tree: Tree,
    svm: LinearSvm,
    calibration: Calibration,
}

#[derive(Serialize)]
pub struct Labelled {
    #[serde(flatten)]
    pub question: Question,
    /// Parallel to its labels.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub confidence: Vec<f64>,
}

impl Labelled {
    /// A name that stands twice on a path is given once. `labels` are names with their confidence.
    /// Labels that a person has accepted stand.
    pub(crate) fn new<'a>(
        mut question: Question,
        labels: impl Iterator<Item = (&'a String, f64)>,
        by: &str,
    ) -> Self {
        let mut confidence = Vec::new();
        if !question.labels.is_empty()
            && question.origin.as_ref().is_some_and(|origin| origin.is_checked_by_a_person())
        {
            return Self { confidence: vec![1.0; question.labels.len()], question };
        }
        question.labels.clear();
        for (name, chance) in labels {
            if !question.labels.contains(name) {
                question.labels.push(name.clone());
                confidence.push((chance * 1e3).round() / 1e3);
            }
        }
        let origin = question.origin.get_or_insert_default();
        by.clone_into(&mut origin.labelled_by);
        origin.labels_unchecked = origin.checked_by.starts_with("person:");
        Self { question, confidence }
    }

    /// Of its least certain label; none at all if labelling failed.
    pub fn certainty(&self) -> f64 {
        self.confidence.iter().copied().reduce(f64::min).unwrap_or(0.0)
    }
}

fn tree_of(paths: &[Vec<String>]) -> Tree {
    let places: HashMap<&[String], usize> = paths.iter().map(Vec::as_slice).zip(0..).collect();
    let parents = paths.iter().map(|path| places.get(path.split_last()?.1).copied()).collect();
    Tree { parents, levels: paths.iter().map(|path| path.len().saturating_sub(1)).collect() }
}

impl Labeller {
    /// In order. `name` is what the questions record of the labeller.
    pub fn label(&self, questions: Vec<Question>, name: &str) -> Vec<Labelled> {
        let by = format!("labeller:{name}");
        let label = |question: Question| {
            let evidence = self.tree.evidence(&self.svm.scores(&features::terms(&question)));
            let labels = self.calibration.labels(&self.tree, &evidence);
            Labelled::new(
                question,
                labels
                    .into_iter()
                    .filter_map(|(label, chance)| Some((self.paths[label].last()?, chance))),
                &by,
            )
        };
        questions.into_par_iter().map(label).collect()
    }
}
