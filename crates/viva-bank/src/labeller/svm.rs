//! One linear support vector machine for each label, against all other questions.

use rayon::prelude::*;
use viva_stats::SeededRng;

use super::features::{Vector, Vocabulary};

/// The cost of a question on the wrong side of the margin.
const COST: f32 = 1.0;
const MAX_PASSES: usize = 20;
const TOLERANCE: f32 = 0.1;
/// The constant feature's value.
const BIAS: f32 = 0.5;
/// Weights are whole multiples of this, and those that round to nothing are dropped.
pub(super) const STEP: f32 = 0.02;

pub(super) struct LinearSvm {
    pub vocabulary: Vocabulary,
    /// For each term, the labels that it bears on, with their weights in steps.
    pub postings: Vec<Vec<(u16, i16)>>,
    pub biases: Vec<f32>,
}

impl LinearSvm {
    pub fn fit(examples: &[&Example], labels: usize) -> Self {
        let vocabulary =
            Vocabulary::of(&Vec::from_iter(examples.iter().map(|example| &example.terms[..])));
        let vectors: Vec<Vector> =
            examples.par_iter().map(|example| vocabulary.vector(&example.terms)).collect();
        let terms = vocabulary.known.len();
        let fitted: Vec<_> = (0..labels)
            .into_par_iter()
            .map(|label| fit_one(examples, &vectors, terms, label))
            .collect();
        let (mut postings, mut biases) = (vec![Vec::new(); terms], Vec::new());
        for (label, (weights, bias)) in (0..).zip(fitted) {
            weights
                .into_iter()
                .for_each(|(term, weight)| postings[term as usize].push((label, weight)));
            biases.push(bias);
        }
        Self { vocabulary, postings, biases }
    }

    /// For each label; about 1 or more for one that fits, and about -1 or less otherwise.
    pub fn scores(&self, terms: &[u64]) -> Vec<f32> {
        let mut scores = self.biases.clone();
        for (term, value) in self.vocabulary.vector(terms) {
            for &(label, weight) in &self.postings[term as usize] {
                scores[usize::from(label)] += value * STEP * f32::from(weight);
            }
        }
        scores
    }
}

/// Dual coordinate descent on the squared hinge loss (Hsieh et al. 2008). A question that lies well
/// clear of the margin is left out until the last passes.
fn fit_one(
    examples: &[&Example],
    vectors: &[Vector],
    terms: usize,
    label: usize,
) -> (Vec<(u32, i16)>, f32) {
    let signs = Vec::from_iter(
        examples.iter().map(|example| if example.labels.contains(&label) { 1.0 } else { -1.0_f32 }),
    );
    let (mut weights, mut bias, mut duals) =
        (vec![0.0_f32; terms], 0.0, vec![0.0_f32; examples.len()]);
    let mut rng = SeededRng::new(0, "labeller", &label.to_string());
    let mut active = Vec::from_iter(0..examples.len());
    for pass in 0..MAX_PASSES {
        let (mut worst, is_whole) = (0.0_f32, active.len() == examples.len());
        rng.shuffle(&mut active);
        active.retain(|&index| {
            let (vector, sign, softness) =
                (&vectors[index], signs[index], 0.5 / (COST * examples[index].weight));
            let score =
                vector.iter().map(|&(term, value)| weights[term as usize] * value).sum::<f32>()
                    + bias * BIAS;
            let slope = sign * score - 1.0 + softness * duals[index];
            let change = (-slope / (1.0 + BIAS * BIAS + softness)).max(-duals[index]);
            if change != 0.0 {
                (duals[index], bias, worst) =
                    (duals[index] + change, bias + change * sign * BIAS, worst.max(slope.abs()));
                vector
                    .iter()
                    .for_each(|&(term, value)| weights[term as usize] += change * sign * value);
            }
            pass == 0 || duals[index] > 0.0 || slope < TOLERANCE
        });
        match worst < TOLERANCE {
            true if is_whole => break,
            true => active = Vec::from_iter(0..examples.len()),
            false => {}
        }
    }
    let rounded = (0..).zip(weights).map(|(term, weight)| (term, (weight / STEP).round() as i16));
    (rounded.filter(|&(_, weight)| weight != 0).collect(), bias * BIAS)
}

pub(super) struct Example {
    pub(super) terms: Vec<u64>,
    pub(super) labels: Vec<usize>,
    pub(super) weight: f32,
}
