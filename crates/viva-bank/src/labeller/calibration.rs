//! Turns the machines' scores into probabilities that respect the hierarchy. A label is weighed by
//! its own score, and by how the best path through it compares with the best of all.

use serde::{Deserialize, Serialize};

const SIGNS: usize = 7;
const NEWTON_STEPS: usize = 12;
const RIDGE: f64 = 0.05;
/// A label whose best path is so far behind has no chance.
const HOPELESS: f32 = -3.0;

type Features = [f64; SIGNS];

/// Parents come before their children.
pub(super) struct Tree {
    pub parents: Vec<Option<usize>>,
    /// From 0.
    pub levels: Vec<usize>,
}

/// The labels that have a chance, in the tree's order, each with what speaks for it.
pub(super) type Evidence = Vec<(usize, Features)>;

impl Tree {
    pub fn evidence(&self, scores: &[f32]) -> Evidence {
        // A path gains by each label on it that scores above the margin's far side.
        let gain = |label: usize| scores[label] + 1.0;
        let (mut above, mut below) = (vec![0.0; scores.len()], vec![0.0_f32; scores.len()]);
        for (label, parent) in self.parents.iter().enumerate() {
            above[label] = parent.map_or(0.0, |parent| above[parent] + gain(parent));
        }
        for (label, parent) in self.parents.iter().enumerate().rev() {
            parent.inspect(|&parent| below[parent] = below[parent].max(below[label] + gain(label)));
        }
        let through = |label: usize| above[label] + gain(label) + below[label];
        let best = (0..scores.len()).map(through).fold(f32::MIN, f32::max);
        let mut leaders =
            vec![[f32::MIN; 2]; self.levels.iter().max().map_or(0, |deepest| deepest + 1)];
        for (label, &level) in self.levels.iter().enumerate() {
            let [first, second] = leaders[level];
            leaders[level] = [first.max(through(label)), second.max(first.min(through(label)))];
        }
        let signs = |label: usize| {
            let [first, second] = leaders[self.levels[label]];
            let lead = (through(label) - if through(label) == first { second } else { first })
                .clamp(HOPELESS, -HOPELESS);
            [
                1.0,
                scores[label],
                above[label],
                below[label],
                through(label) - best,
                lead.max(0.0),
                f32::from(lead > 0.0),
            ]
            .map(f64::from)
        };
        (0..scores.len())
            .filter(|&label| through(label) - best > HOPELESS || scores[label] > -0.6)
            .map(|label| (label, signs(label)))
            .collect()
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Calibration {
    /// Of a logistic regression for each level.
    pub weights: Vec<Features>,
    threshold: f64,
}

fn probability(weights: &Features, signs: &Features) -> f64 {
    1.0 / (1.0
        + (-weights.iter().zip(signs).map(|(weight, sign)| weight * sign).sum::<f64>()).exp())
}

/// By Newton's method. With few cases it stays near a plain reading of the label's own score.
fn regression(cases: &[(&Features, bool)]) -> Features {
    let usual = nalgebra::SVector::<f64, SIGNS>::from([0.0, 2.0, 0.0, 0.0, 1.0, 0.0, 1.0]);
    let mut weights = usual;
    for _ in 0..NEWTON_STEPS {
        let (mut slope, mut curvature) =
            ((weights - usual) * RIDGE, nalgebra::SMatrix::<f64, SIGNS, SIGNS>::identity() * RIDGE);
        for &(signs, is_right) in cases {
            let chance = probability(&weights.into(), signs);
            let signs = nalgebra::SVector::from(*signs);
            slope += signs * (chance - f64::from(is_right));
            curvature += signs * signs.transpose() * (chance * (1.0 - chance));
        }
        let step = curvature.cholesky().map(|factors| factors.solve(&slope)).unwrap_or_default();
        weights -= step / step.amax().max(1.0);
    }
    weights.into()
}

impl Calibration {
    /// From questions that the machines have not seen, each with its right labels.
    pub fn fit(tree: &Tree, seen: &[(&Evidence, &[usize])]) -> Self {
        let of_level = |level: usize| {
            let cases = seen.iter().flat_map(|&(evidence, right)| {
                evidence
                    .iter()
                    .filter(move |(label, _)| tree.levels[*label] == level)
                    .map(move |(label, signs)| (signs, right.contains(label)))
            });
            regression(&Vec::from_iter(cases))
        };
        let mut fitted = Self {
            weights: (0..=tree.levels.iter().copied().max().unwrap_or(0)).map(of_level).collect(),
            threshold: 0.5,
        };
        let mut best = (0.0, fitted.threshold);
        for threshold in [0.5, 0.45, 0.55, 0.4, 0.6, 0.35, 0.3] {
            fitted.threshold = threshold;
            let (mut hits, mut sizes) = (0, 0);
            for &(evidence, right) in seen {
                let given = fitted.labels(tree, evidence);
                (hits, sizes) = (
                    hits + given.iter().filter(|(label, _)| right.contains(label)).count(),
                    sizes + given.len() + right.len(),
                );
            }
            let f1 = 2.0 * hits as f64 / sizes as f64;
            best = if f1 > best.0 { (f1, threshold) } else { best };
        }
        Self { threshold: best.1, ..fitted }
    }

    /// Parents first. None is surer than its parent, and the likeliest category is always among them.
    pub fn labels(&self, tree: &Tree, evidence: &Evidence) -> Vec<(usize, f64)> {
        let mut chances = vec![0.0_f64; tree.parents.len()];
        for (label, signs) in evidence {
            let ceiling = tree.parents[*label].map_or(1.0, |parent| chances[parent]);
            chances[*label] = probability(&self.weights[tree.levels[*label]], signs).min(ceiling);
        }
        let categories = (0..chances.len()).filter(|&label| tree.parents[label].is_none());
        let likeliest = categories.max_by(|&left, &right| chances[left].total_cmp(&chances[right]));
        chances
            .into_iter()
            .enumerate()
            .filter(|&(label, chance)| chance >= self.threshold || Some(label) == likeliest)
            .collect()
    }
}
