//! Fits a labeller, and measures it on questions that it has not seen.

use std::collections::{BTreeSet, HashMap};

use rayon::prelude::*;
use viva_files::{InvalidInput, invalid};
use viva_run::{ALL, Metric, Summary};
use viva_stats::{Bounds, Clustered, SeededRng};

use super::calibration::{Calibration, Evidence, Tree};
use super::svm::LinearSvm;
use super::{Example, Labeller, features, tree_of};
use crate::bank::Question;
use crate::taxonomy::Taxonomy;
use crate::wording::normalised;

const MIN_QUESTIONS: usize = 10;
/// One question in so many is held out.
const HELD_OUT: usize = 5;
/// A person's correction counts as so many questions.
const CORRECTION_WEIGHT: f32 = 4.0;

fn content(question: &Question) -> String {
    normalised(&question.question) + "\0" + &normalised(&question.answer)
}

fn is_checked(question: &Question) -> bool {
    question.origin.as_ref().is_some_and(|origin| origin.is_checked_by_a_person())
}

/// Of two copies, one that a person has checked stands, and otherwise the later.
fn usable<'a>(
    questions: &'a [Question],
    taxonomy: &Taxonomy,
    warnings: &mut Vec<String>,
) -> Vec<&'a Question> {
    let is_own_guess = |question: &Question| {
        !is_checked(question)
            && question
                .origin
                .as_ref()
                .is_some_and(|origin| origin.labelled_by.starts_with("labeller:"))
    };
    let (mut latest, mut left_out) = (HashMap::<String, &Question>::new(), [0; 2]);
    for question in questions {
        match [is_own_guess(question), !question.labels.iter().any(|label| taxonomy.knows(label))]
            .iter()
            .position(|&is_so| is_so)
        {
            Some(reason) => left_out[reason] += 1,
            None => {
                let known = latest.entry(content(question)).or_insert(question);
                *known = if is_checked(known) && !is_checked(question) { known } else { question };
            }
        }
    }
    let reasons = [
        "a labeller labelled them and no person has checked them",
        "they have no label of the taxonomy",
    ];
    warnings.extend(
        left_out
            .into_iter()
            .zip(reasons)
            .filter(|(count, _)| *count > 0)
            .map(|(count, reason)| format!("questions left out because {reason}: {count}")),
    );
    let mut usable = Vec::from_iter(latest);
    usable.sort_by_cached_key(|(content, _)| {
        (SeededRng::new(0, "held out", content).word(), content.clone())
    });
    usable.into_iter().map(|(_, question)| question).collect()
}

impl Labeller {
    /// The figures are those of a first fit to four fifths of the questions; the labeller is then
    /// fitted to all. Also returns how many questions it took.
    pub fn train(
        questions: &[Question],
        taxonomy: &Taxonomy,
        name: &str,
    ) -> Result<(Self, Summary, usize), InvalidInput> {
        let mut warnings = Vec::new();
        let usable = usable(questions, taxonomy, &mut warnings);
        if usable.len() < MIN_QUESTIONS {
            return Err(invalid!(
                "only {} questions have a label of the taxonomy, and training needs {MIN_QUESTIONS}. Check that both are in one language, or label some with `viva bank label --model`",
                usable.len()
            ));
        }
        let placed =
            Vec::from_iter(usable.iter().map(|question| taxonomy.paths_of(&question.labels)));
        let paths =
            Vec::from_iter(BTreeSet::from_iter(placed.iter().flatten().map(|path| path.to_vec())));
        if paths.len() > usize::from(u16::MAX) {
            return Err(invalid!(
                "the questions have over {} labels. Use a smaller taxonomy",
                u16::MAX
            ));
        }
        let example = |(question, own): (&&Question, &BTreeSet<&[String]>)| Example {
            terms: features::terms(question),
            labels: own
                .iter()
                .filter_map(|own| paths.binary_search_by(|path| path[..].cmp(own)).ok())
                .collect(),
            weight: if is_checked(question) { CORRECTION_WEIGHT } else { 1.0 },
        };
        let examples: Vec<Example> = usable.par_iter().zip(&placed).map(example).collect();
        let (all, tree) = (Vec::from_iter(&examples), tree_of(&paths));
        let (held_out, rest) = all.split_at(all.len() / HELD_OUT);
        let first = LinearSvm::fit(rest, paths.len());
        let evidence: Vec<Evidence> = held_out
            .par_iter()
            .map(|example| tree.evidence(&first.scores(&example.terms)))
            .collect();
        let seen =
            Vec::from_iter(evidence.iter().zip(held_out.iter().map(|example| &example.labels[..])));
        let summary =
            Summary { metrics: measured(&tree, &seen, name), warnings, ..Summary::default() };
        let calibration = Calibration::fit(&tree, &seen);
        let svm = LinearSvm::fit(&all, paths.len());
        Ok((Self { paths, tree, svm, calibration }, summary, all.len()))
    }
}

/// Each half of the questions is labelled with a calibration from the other.
fn measured(tree: &Tree, seen: &[(&Evidence, &[usize])], name: &str) -> Vec<Metric> {
    let (first, second) = seen.split_at(seen.len() / 2);
    let levels = tree.levels.iter().max().map_or(0, |deepest| deepest + 1);
    // Overall, and then for each level: F1, precision and recall.
    let mut tallies = Vec::from_iter((0..=levels).map(|_| <[Clustered; 3]>::default()));
    for (offset, own, other) in [(0, first, second), (first.len(), second, first)] {
        let calibration = Calibration::fit(tree, other);
        for (unit, &(evidence, right)) in (offset..).zip(own) {
            let given = Vec::from_iter(
                calibration.labels(tree, evidence).into_iter().map(|(label, _)| label),
            );
            for (measure, labels, others) in [(1, &given[..], right), (2, right, &given[..])] {
                for label in labels {
                    let places = [0, 1 + tree.levels[*label]]
                        .into_iter()
                        .flat_map(|group| [(group, 0), (group, measure)]);
                    places.for_each(|(group, measure)| {
                        tallies[group][measure].add(unit, others.contains(label).into())
                    });
                }
            }
        }
    }
    let of_group = |(group, tallies): (usize, [Clustered; 3])| {
        let (dimension, group) =
            if group == 0 { (ALL, ALL.to_owned()) } else { ("level", format!("level {group}")) };
        let named = ["f1", "precision", "recall"].into_iter().zip(tallies);
        named.map(move |(measure, tally)| {
            Metric::new(
                measure,
                name,
                "held-out questions",
                tally.estimate(Bounds::UNIT),
                tally.count(),
            )
            .within(dimension, &group)
        })
    };
    tallies.into_iter().enumerate().flat_map(of_group).collect()
}
