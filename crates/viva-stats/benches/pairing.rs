//! How many votes the arena's choice of pairs saves over uniform draws, by simulation.

#![expect(clippy::print_stdout, reason = "a benchmark reports on standard output")]

use viva_stats::{Contest, Contests, Intervals, Schedule, SeededRng};

const TRIALS: u64 = 200;
const TIES: f64 = 0.3;

struct Scenario {
    name: &'static str,
    ratings: Vec<f64>,
    /// Votes among all models but the last, before that one joins.
    earlier_votes: usize,
    votes: usize,
}

impl Scenario {
    fn vote(&self, [first, second]: [usize; 2], rng: &mut SeededRng) -> Contest {
        let chance =
            1.0 / (1.0 + 10_f64.powf((self.ratings[second] - self.ratings[first]) / 400.0));
        let (tie, luck) = (4.0 * TIES * chance * (1.0 - chance), rng.unit());
        let score = if luck < tie { 0.5 } else { f64::from(luck < chance + tie / 2.0) };
        Contest { first, second, score, count: 1, ..Contest::default() }
    }

    /// The mean square of the ratings' errors, and the share of intervals that hold the truth.
    fn trial(&self, seed: u64, votes: usize, is_uniform: bool) -> [f64; 2] {
        let players = self.ratings.len();
        let (mut schedule, mut list) = (Schedule::new(players), Vec::new());
        let mut rng = SeededRng::new(seed, "pairing", self.name);
        for number in 0..self.earlier_votes + votes {
            let present = players - usize::from(number < self.earlier_votes);
            let chosen =
                (!is_uniform && present == players).then(|| schedule.draw(&mut rng, |_, _| true));
            let pair = chosen.flatten().unwrap_or_else(|| {
                let first = rng.below(present);
                [first, (first + 1 + rng.below(present - 1)) % present]
            });
            let vote = self.vote(pair, &mut rng);
            schedule.begin(vote.first, vote.second);
            schedule.finish(vote.first, vote.second, vote.score);
            list.push(vote);
        }
        let found = Contests { players, list }.rate(Intervals::Sandwich, None).players;
        let shift = 1000.0 - self.ratings.iter().sum::<f64>() / players as f64;
        let mut sums = [0.0; 2];
        for (found, truth) in found.iter().zip(self.ratings.iter().map(|rating| rating + shift)) {
            sums[0] += (found.value - truth).powi(2);
            sums[1] += f64::from((found.low..=found.high).contains(&truth));
        }
        sums.map(|sum| sum / players as f64)
    }

    /// The root of the mean square error, and the coverage.
    fn outcome(&self, votes: usize, is_uniform: bool) -> [f64; 2] {
        let trials = Vec::from_iter((0..TRIALS).map(|seed| self.trial(seed, votes, is_uniform)));
        let mean =
            |index: usize| trials.iter().map(|trial| trial[index]).sum::<f64>() / TRIALS as f64;
        [mean(0).sqrt(), mean(1)]
    }
}

fn main() {
    let even = |count: u32, span: f64| {
        Vec::from_iter((0..count).map(|index| span * f64::from(index) / f64::from(count - 1)))
    };
    let fresh = |name, ratings| Scenario { name, ratings, earlier_votes: 0, votes: 1000 };
    let scenarios = [
        fresh("6 models within 100 points", even(6, 100.0)),
        fresh("20 models over 400 points", even(20, 400.0)),
        fresh("12 models over 800 points", even(12, 800.0)),
        Scenario {
            name: "a twelfth model joins after 3,000 votes",
            ratings: even(12, 400.0),
            earlier_votes: 3000,
            votes: 200,
        },
    ];
    for scenario in scenarios {
        let [chosen, coverage] = scenario.outcome(scenario.votes, false);
        let (mut votes, [uniform, _]) =
            (scenario.votes as f64, scenario.outcome(scenario.votes, true));
        // Uniform draws get 4% more votes at a time, until they have caught up.
        let mut error = uniform;
        while error > chosen {
            votes *= 1.04;
            error = scenario.outcome(votes as usize, true)[0];
        }
        println!(
            "{}: after {} votes the error is {chosen:.1} points, against {uniform:.1} with uniform \
             draws, which need {votes:.0}. Saved: {:.0}%. Coverage: {:.1}%",
            scenario.name,
            scenario.votes,
            100.0 * (1.0 - scenario.votes as f64 / votes),
            100.0 * coverage,
        );
    }
}
