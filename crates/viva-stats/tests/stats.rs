use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use viva_stats::{Bounds, Draws, Place, Tally};

fn tally(values: impl IntoIterator<Item = f64>) -> Tally {
    let mut tally = Tally::default();
    values.into_iter().for_each(|value| tally.add(value));
    tally
}

#[test]
fn a_share_gets_wilsons_interval() {
    // scipy.stats.binomtest(81, 263).proportion_ci(method="wilson")
    let share = tally((0..263).map(|index| f64::from(index < 81)));
    let estimate = share.estimate(Bounds::UNIT).unwrap();
    assert!((estimate.low - 0.2553).abs() < 1e-4, "{estimate:?}");
    assert!((estimate.high - 0.3662).abs() < 1e-4, "{estimate:?}");
}

#[test]
fn constant_scores_are_exactly_chance() {
    let place = Place::of(-3.0, [-3.0; 49]);
    assert_eq!(place, Place::by_chance(50));
    assert!((place.reciprocal_rank() - 0.0900).abs() < 5e-5);
    assert_eq!((place.rank(), place.hit(1), place.hit(4)), (25.5, 0.02, 0.08));
}

#[test]
fn a_tie_shares_its_places() {
    let place = Place::of(1.0, [3.0, 2.0, 1.0, 1.0, 0.0]);
    assert_eq!((place.rank(), place.hit(1), place.hit(4)), (4.0, 0.0, 2.0 / 3.0));
    assert!((place.reciprocal_rank() - (1.0 / 3.0 + 0.25 + 0.2) / 3.0).abs() < 1e-12);
}

/// A model that knows the answer with probability `skill`, and otherwise guesses among 50.
#[test]
fn intervals_cover_the_truth_for_every_exam_metric() {
    const TRIALS: u32 = 2000;
    type Metric = fn(f64) -> f64;
    let metrics: [(&str, Metric, Bounds); 4] = [
        ("mrr", |rank| 1.0 / rank, Bounds { min: 0.02, max: 1.0 }),
        ("hit@1", |rank| f64::from(rank <= 1.0), Bounds::UNIT),
        ("hit@4", |rank| f64::from(rank <= 4.0), Bounds::UNIT),
        ("mean_rank", |rank| rank, Bounds { min: 1.0, max: 50.0 }),
    ];
    for (name, metric, bounds) in metrics {
        let by_guessing = (1..=50).map(|rank| metric(f64::from(rank))).sum::<f64>() / 50.0;
        let mut coverages = Vec::new();
        for skill in [0.0, 0.05, 0.2, 0.5, 0.8, 0.95] {
            let truth = skill * metric(1.0) + (1.0 - skill) * by_guessing;
            let mut draws = Draws::new(0, name, &skill.to_string());
            let mut rank = || if draws.unit() < skill { 1 } else { 1 + draws.below(50) };
            let covered = (0..TRIALS).filter(|_| {
                let sample = tally((0..100).map(|_| metric(rank() as f64)));
                let estimate = sample.estimate(bounds).unwrap();
                (estimate.low..=estimate.high).contains(&truth)
            });
            coverages.push(covered.count() as f64 / f64::from(TRIALS));
        }
        let mean = tally(coverages.iter().copied()).mean().unwrap();
        println!("{name}: {mean:.3} {coverages:?}");
        assert!((0.93..=0.97).contains(&mean), "{name}: {coverages:?}");
        assert!(coverages.iter().all(|&coverage| coverage >= 0.92), "{name}: {coverages:?}");
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn an_interval_has_width_and_stays_in_bounds(value in 0.0..=1.0f64, copies in 1..500usize, others in prop::collection::vec(0.0..=1.0f64, 0..3)) {
        let estimate = tally(vec![value; copies].into_iter().chain(others)).estimate(Bounds::UNIT).unwrap();
        prop_assert!(0.0 <= estimate.low && estimate.low <= estimate.value);
        prop_assert!(estimate.value <= estimate.high && estimate.high <= 1.0);
        prop_assert!(estimate.high - estimate.low > 1e-3);
    }

    #[test]
    fn a_permutation_holds_each_number_once(seed: u64, len in 0..200usize) {
        let mut numbers: Vec<usize> = Draws::new(seed, "test", "").permutation(len).collect();
        numbers.sort_unstable();
        prop_assert_eq!(numbers, (0..len).collect::<Vec<_>>());
    }
}
