//! Verdicts on one pair's figures. Nothing outside the pair bears on them.

use viva_run::{ALL, Better};
use viva_stats::corrected;

use super::{Difference, Verdict};
use crate::standings::LEVEL;

/// Fewer items say nothing about how many more are needed.
const FEWEST_TO_FORECAST: u64 = 10;
/// The headline is tested alone, and equal models fail it 2.5% of the time. The other overall figures
/// and the groups each get half as much, so that all together raise a false alarm at most 5% of the time.
const SIDE_FAMILY_WEIGHT: f64 = 2.0;

pub(super) fn decide(figures: &mut [Difference], headline: &str, margin: f64) {
    let is_headline = |figure: &Difference| figure.dimension == ALL && figure.name == headline;
    let own_test = figures.iter().find(|figure| is_headline(figure)).map(test_of);
    let mut families: [Vec<&mut Difference>; 3] = Default::default();
    for figure in figures.iter_mut() {
        // A figure that is the headline under another name, or a group that is the whole, shares its verdict.
        let is_whole = figure.dimension == ALL || figure.name == headline;
        let family = match figure.dimension == ALL {
            _ if is_whole && Some(test_of(figure)) == own_test => 0,
            true => 1,
            false => 2,
        };
        families[family].push(figure);
    }
    let [whole, overall, groups] = families;
    whole.into_iter().for_each(|figure| decide_family(vec![figure], 1.0, margin));
    decide_family(overall, SIDE_FAMILY_WEIGHT, margin);
    decide_family(groups, SIDE_FAMILY_WEIGHT, margin);

    // A redundant figure is shown after all if it alone fails a gate.
    if !figures.iter().any(|figure| figure.regression && !figure.redundant) {
        figures.iter_mut().for_each(|figure| figure.redundant &= !figure.regression);
    }
}

/// Two figures of one slice for which this is equal rise and fall together.
fn test_of(figure: &Difference) -> (u64, bool, u64) {
    (figure.n, is_gain(figure), (figure.p_uncorrected as f32).to_bits().into())
}

fn is_gain(figure: &Difference) -> bool {
    (figure.value > 0.0) == (figure.better == Better::Higher)
}

/// By Holm's method, in which duplicates count once and figures on which no item differs not at all.
fn decide_family(family: Vec<&mut Difference>, weight: f64, margin: f64) {
    let mut tests: Vec<Vec<&mut Difference>> = Vec::new();
    for figure in family.into_iter().filter(|figure| figure.differences.has_any()) {
        let is_in_slice = |test: &&mut Vec<&mut Difference>| {
            (&test[0].dimension, &test[0].group) == (&figure.dimension, &figure.group)
        };
        let mut neighbours = tests.iter_mut().rev().take_while(is_in_slice);
        match neighbours.find(|test| test_of(test[0]) == test_of(figure)) {
            Some(test) => test.push(figure),
            None => tests.push(vec![figure]),
        }
    }
    let adjusted = |p: &dyn Fn(&Difference) -> f64| {
        let least = |test: &Vec<&mut Difference>| test.iter().map(|it| p(it)).fold(1.0, f64::min);
        corrected(&Vec::from_iter(tests.iter().map(|test| (weight * least(test)).min(1.0))))
    };
    let p_beyond_margin = |figure: &Difference| {
        let tolerated = margin * figure.range.max(1.0);
        let at_margin = figure.differences.p_value(tolerated.copysign(figure.value), figure.range);
        if figure.value.abs() > tolerated { at_margin } else { 1.0 }
    };
    let of_any = adjusted(&|figure| figure.p_uncorrected);
    let beyond_margin = adjusted(&p_beyond_margin);
    let level = LEVEL / weight / tests.len() as f64;
    for ((test, p), p_beyond) in tests.into_iter().zip(of_any).zip(beyond_margin) {
        for figure in test {
            figure.p = p;
            figure.verdict = match (p < LEVEL, is_gain(figure)) {
                (false, _) => Verdict::Unclear,
                (true, true) => Verdict::Better,
                (true, false) => Verdict::Worse,
            };
            figure.regression =
                figure.verdict == Verdict::Worse && p_beyond.max(p_beyond_margin(figure)) < LEVEL;
            if figure.verdict == Verdict::Unclear && figure.n >= FEWEST_TO_FORECAST {
                figure.more_items = figure.differences.more_needed(level, figure.range);
            }
        }
    }
}
