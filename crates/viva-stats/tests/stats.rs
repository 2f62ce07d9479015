use proptest::prelude::*;
use viva_stats::{
    Bounds, Contest, Contests, Differences, Intervals, Place, Schedule, SeededRng, Tally,
    corrected, spread,
};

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

#[test]
fn the_interval_of_a_mean_of_estimates_covers_the_truth() {
    for parts in [
        [(0.5, 100), (0.5, 100), (0.5, 100)],
        [(0.95, 20), (0.3, 400), (0.7, 18)],
        [(0.02, 30), (0.1, 8), (0.6, 60)],
    ] {
        let truth = parts.iter().map(|(share, _)| share).sum::<f64>() / 3.0;
        let mut rng = SeededRng::new(0, "mean", "");
        let covers = |_: &u32| {
            let estimates = parts.map(|(share, n)| {
                tally((0..n).map(|_| f64::from(rng.unit() < share))).estimate(Bounds::UNIT).unwrap()
            });
            let mean = viva_stats::Estimate::mean_of(&estimates).unwrap();
            (mean.low..=mean.high).contains(&truth)
        };
        let coverage = (0..2000).filter(covers).count() as f64 / 2000.0;
        assert!((0.93..=0.985).contains(&coverage), "{parts:?}: {coverage}");
    }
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
            let mut rng = SeededRng::new(0, name, &skill.to_string());
            let mut rank = || if rng.unit() < skill { 1 } else { 1 + rng.below(50) };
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
    #[test]
    fn an_interval_has_width_and_stays_in_bounds(value in 0.0..=1.0f64, copies in 1..500usize, others in prop::collection::vec(0.0..=1.0f64, 0..3)) {
        let estimate = tally(vec![value; copies].into_iter().chain(others)).estimate(Bounds::UNIT).unwrap();
        prop_assert!(0.0 <= estimate.low && estimate.low <= estimate.value);
        prop_assert!(estimate.value <= estimate.high && estimate.high <= 1.0);
        prop_assert!(estimate.high - estimate.low > 1e-3);
    }

    #[test]
    fn a_permutation_holds_each_number_once(seed: u64, len in 0..200usize) {
        let mut numbers: Vec<usize> = SeededRng::new(seed, "test", "").permutation(len).collect();
        numbers.sort_unstable();
        prop_assert_eq!(numbers, (0..len).collect::<Vec<_>>());
    }
}

/// A unit's difference: the mean over `cluster` items, which share half of their luck.
fn difference(
    rng: &mut SeededRng,
    cluster: usize,
    item: &impl Fn(f64, &mut SeededRng) -> f64,
) -> f64 {
    let shared = rng.unit();
    let one = |_| {
        let luck = if rng.unit() < 0.5 { shared } else { rng.unit() };
        item(luck, rng)
    };
    (0..cluster).map(one).sum::<f64>() / cluster as f64
}

/// The grid: 100 or 400 single items, and 100 clusters of 4; right-or-wrong items on which models disagree 3%
/// to 50% of the time, evenly or all one way; and reciprocal ranks among 50 for models that know
/// 10% to 70% of the answers.
#[test]
fn intervals_of_differences_cover_the_truth_whether_or_not_items_are_clustered() {
    const TRIALS: u32 = 1500;
    let mut coverages = Vec::new();
    let mut simulate = |truth: f64, item: &dyn Fn(f64, &mut SeededRng) -> f64| {
        for (units, cluster) in [(100, 1), (100, 4), (400, 1)] {
            let mut rng = SeededRng::new(coverages.len() as u64, "paired", "");
            let covers = |_: &u32| {
                let mut differences = Differences::default();
                (0..units).for_each(|_| differences.add(difference(&mut rng, cluster, &item)));
                let estimate = differences.estimate(1.0).unwrap();
                let is_inside = (estimate.low..=estimate.high).contains(&truth);
                assert_eq!(is_inside, differences.p_value(truth, 1.0) >= 0.05);
                is_inside
            };
            coverages.push((0..TRIALS).filter(covers).count() as f64 / f64::from(TRIALS));
        }
    };
    for disagreement in [0.03, 0.1, 0.25, 0.5] {
        for gains in [0.5, 0.75, 1.0].map(|share| share * disagreement) {
            let item = |luck: f64, _: &mut SeededRng| {
                f64::from(luck < gains) - f64::from(luck >= gains && luck < disagreement)
            };
            simulate(2.0 * gains - disagreement, &item);
        }
    }
    let by_chance = Place::by_chance(50).reciprocal_rank();
    for (before, after) in [(0.1, 0.1), (0.1, 0.3), (0.4, 0.4), (0.4, 0.45), (0.7, 0.4), (0.7, 0.7)]
    {
        let item = |luck: f64, rng: &mut SeededRng| {
            let mut score = |skill: f64| {
                let luck = if rng.unit() < 0.6 { luck } else { rng.unit() };
                if luck < skill { 1.0 } else { 1.0 / (1 + rng.below(50)) as f64 }
            };
            score(after) - score(before)
        };
        simulate((after - before) * (1.0 - by_chance), &item);
    }
    let mean = coverages.iter().sum::<f64>() / coverages.len() as f64;
    let least = coverages.iter().copied().fold(1.0, f64::min);
    assert!(
        (0.93..=0.97).contains(&mean) && least >= 0.9,
        "mean {mean}, least {least}: {coverages:?}"
    );
}

#[test]
fn agreement_on_every_item_leaves_an_interval_and_a_few_items_prove_nothing() {
    let of = |count: usize, value: f64| {
        let mut differences = Differences::default();
        (0..count).for_each(|_| differences.add(value));
        differences
    };
    let agreed = of(100, 0.0).estimate(1.0).unwrap();
    assert!(
        agreed.low < -0.02 && agreed.high > 0.02 && of(100, 0.0).more_needed(0.05, 1.0).is_none()
    );
    // Tossing a coin gives five losses in five with probability 2 / 32.
    assert!(of(5, -1.0).p_value(0.0, 1.0) > 0.045 && of(30, -1.0).p_value(0.0, 1.0) < 1e-6);
    assert_eq!(corrected(&[0.04, 0.01, 0.03]), [0.06, 0.03, 0.06]);
}

#[test]
fn the_items_said_to_settle_a_difference_do_so_four_times_in_five() {
    let mut seen = Differences::default();
    (0..100).for_each(|item| seen.add(f64::from(item < 15) - f64::from(item >= 90)));
    let total = 100 + seen.more_needed(0.05, 1.0).unwrap();
    let mut rng = SeededRng::new(0, "power", "");
    let settles = |_: &u32| {
        let mut differences = Differences::default();
        let luck = std::iter::repeat_with(|| rng.unit()).take(total as usize);
        luck.for_each(|luck| differences.add(f64::from(luck < 0.15) - f64::from(luck >= 0.9)));
        differences.p_value(0.0, 1.0) < 0.05
    };
    assert!((760..840).contains(&(0..1000).filter(settles).count()));
}

#[test]
fn the_spread_of_models_is_covered_and_chance_does_not_count_as_spread() {
    for (skills, truth) in
        [([0.5, 0.5, 0.5], 0.0), ([0.45, 0.5, 0.55], 0.05), ([0.2, 0.5, 0.8], 0.3)]
    {
        let mut rng = SeededRng::new(0, "spread", "");
        let covers = |_: &u32| {
            let columns =
                skills.map(|skill| Vec::from_iter((0..200).map(|_| f64::from(rng.unit() < skill))));
            let estimate = spread(&columns, 1.0).unwrap();
            (estimate.low..=estimate.high).contains(&truth)
        };
        assert!((0..500).filter(covers).count() >= 450, "{truth}");
    }
}

/// A contest between players who stand half a logit apart for each step of their numbers.
fn contest([first, second]: [usize; 2], rng: &mut SeededRng) -> Contest {
    let chance = 1.0 / (1.0 + ((second as f64 - first as f64) / 2.0).exp());
    let (tie, luck) = (chance * (1.0 - chance), rng.unit());
    let score = if luck < tie { 0.5 } else { f64::from(luck < chance + tie / 2.0) };
    Contest { first, second, score, count: 1, ..Contest::default() }
}

#[test]
fn ratings_cover_the_truth_from_a_handful_of_votes_up() {
    for (votes, rounds) in [(8, None), (30, None), (300, None), (30, Some(200)), (300, Some(200))] {
        let mut covered = Tally::default();
        for seed in 0..150 {
            let mut rng = SeededRng::new(seed, "coverage", "");
            let pairs = [[0, 1], [2, 3], [1, 2], [0, 3], [0, 2], [1, 3]].into_iter().cycle();
            let list = pairs.take(votes).map(|pair| contest(pair, &mut rng)).collect();
            let intervals =
                rounds.map_or(Intervals::Sandwich, |rounds| Intervals::Bootstrap { rounds, seed });
            for (player, found) in
                (Contests { players: 4, list }).rate(intervals, None).players.iter().enumerate()
            {
                let truth = 1000.0 + (player as f64 - 1.5) * 200.0 / std::f64::consts::LN_10;
                covered.add(f64::from((found.low..=found.high).contains(&truth)));
            }
        }
        let covered = covered.mean().unwrap();
        assert!(
            covered > 0.91 && (votes < 300 || covered < 0.975),
            "{votes} votes, {rounds:?}: {covered}"
        );
    }
}

#[test]
fn a_newcomer_is_drawn_most_unless_it_never_gives_a_result() {
    let (mut schedule, mut rng) = (Schedule::new(8), SeededRng::new(0, "schedule", ""));
    let mut play = |rounds: u32, players: usize| {
        let mut with_newcomer = 0;
        for _ in 0..rounds {
            let pair =
                schedule.draw(&mut rng, |first, second| first.max(second) < players).unwrap();
            schedule.begin(pair[0], pair[1]);
            match pair.contains(&7) {
                true => with_newcomer += 1,
                false => schedule.finish(pair[0], pair[1], contest(pair, &mut rng).score),
            }
        }
        f64::from(with_newcomer) / f64::from(rounds)
    };
    assert_eq!(play(700, 7), 0.0);
    assert!(play(50, 8) > 0.9);
    play(300, 8);
    let share = play(300, 8);
    assert!(share < 0.5, "{share}");
}
