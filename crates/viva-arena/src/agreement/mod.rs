//! How often judges agree with people, and people with each other.

mod corrected;
mod counts;
pub(crate) mod tables;

use std::collections::{BTreeMap, HashMap};

use viva_run::{ALL, Metric, Summary};
use viva_stats::{Bounds, Clustered};
use viva_store::Counts;

use self::counts::{Key, PEOPLE, VoteCounts, mean_score};
use crate::votes::Vote;

const METHOD: &str = "pairs of votes";
/// The difference between two models' win rates among people, each under its upper end.
const GAPS: [(f64, &str); 4] =
    [(0.1, "under 0.1"), (0.2, "0.1 to 0.2"), (0.4, "0.2 to 0.4"), (2.0, "0.4 or more")];

struct Keys<'a> {
    questions: HashMap<(Option<&'a str>, Option<u64>), usize>,
    /// A number or a turn is compared only if every vote has one.
    has_numbers: bool,
    has_turns: bool,
    /// For each key without its answers, the answers that votes name; `None` if they name several.
    answers: BTreeMap<Key<'a>, Option<[u32; 2]>>,
}

impl<'a> Keys<'a> {
    fn key(&mut self, vote: &'a Vote) -> Option<Key<'a>> {
        let number = vote.number.filter(|_| self.has_numbers);
        let question = Some((vote.question.as_deref().filter(|_| number.is_none()), number))
            .filter(|id| *id != (None, None))?;
        let next = self.questions.len();
        let (mut models, is_flipped) =
            (vote.models.each_ref().map(|name| &**name), vote.models[0] > vote.models[1]);
        models.sort_unstable();
        Some(Key {
            question: *self.questions.entry(question).or_insert(next),
            number,
            turn: self.has_turns.then(|| vote.turn.unwrap_or(1)),
            models,
            answers: vote
                .answers
                .map(|[one, other]| if is_flipped { [other, one] } else { [one, other] }),
        })
    }

    fn note_answers(&mut self, vote: &'a Vote) {
        if let Some(key) = vote.answers.and_then(|_| self.key(vote)) {
            let known = self.answers.entry(Key { answers: None, ..key }).or_insert(key.answers);
            known.take_if(|known| Some(*known) != key.answers);
        }
    }

    /// A vote that does not say which answers it was on is taken to be on the only ones known.
    fn add(&mut self, ballots: &mut VoteCounts<'a>, vote: &'a Vote) -> Option<()> {
        let (score, mut key) = (vote.score()?, self.key(vote)?);
        key.answers = key.answers.or_else(|| *self.answers.get(&key)?);
        let is_flipped = vote.models[0] > vote.models[1];
        ballots.entry(key).or_default()
            [(2.0 * if is_flipped { 1.0 - score } else { score }) as usize] += vote.count;
        Some(())
    }
}

/// Comparisons of two votes each.
#[derive(Default)]
struct Comparisons {
    all: Clustered,
    decisive: Clustered,
    /// Those in which the one side tied, and the other.
    ties: [u64; 2],
}

impl Comparisons {
    /// `table` counts them by the one side's vote and the other's.
    fn add(&mut self, question: usize, table: &[[u64; 3]; 3]) {
        let (agreeing, opposed) = (table[0][0] + table[2][2], table[0][2] + table[2][0]);
        self.all.add_many(question, (agreeing + table[1][1]) as f64, table.iter().flatten().sum());
        self.decisive.add_many(question, agreeing as f64, agreeing + opposed);
        self.ties = [
            self.ties[0] + table[1].iter().sum::<u64>(),
            self.ties[1] + table.iter().map(|row| row[1]).sum::<u64>(),
        ];
    }

    /// Which model of a pair comes first is arbitrary, so chance gives each half of the wins.
    fn metrics(&self, subject: &str) -> [Metric; 3] {
        let (count, agreement) = (self.all.count(), self.all.estimate(Bounds::UNIT));
        let mut ties = self.ties.map(|ties| ties as f64 / count as f64);
        if subject == PEOPLE {
            ties = [(ties[0] + ties[1]) / 2.0; 2];
        }
        let chance = ties[0] * ties[1] + (1.0 - ties[0]) * (1.0 - ties[1]) / 2.0;
        let kappa = agreement
            .filter(|_| chance < 1.0)
            .map(|agreement| agreement.map(|share| ((share - chance) / (1.0 - chance)).max(-1.0)));
        let decisive = Metric::new(
            "agreement_no_ties",
            subject,
            METHOD,
            self.decisive.estimate(Bounds::UNIT),
            self.decisive.count(),
        );
        [
            Metric {
                chance: Some(1.0 / 3.0),
                ..Metric::new("agreement", subject, METHOD, agreement, count)
            },
            Metric { chance: Some(0.5), ..decisive },
            Metric { chance: Some(0.0), ..Metric::new("kappa", subject, METHOD, kappa, count) },
        ]
    }
}

pub struct Agreement {
    /// `scored` counts people's votes that met a verdict or another person's vote.
    pub counts: Counts,
    pub summary: Summary,
    /// People's win rates, and the same corrected with each judge's verdicts.
    pub win_rates: Vec<Metric>,
}

impl Agreement {
    /// A verdict's voter is its judge.
    pub fn of(people: &[Vote], verdicts: &[Vote]) -> Self {
        let all = || people.iter().chain(verdicts);
        let has_turns = [people, verdicts]
            .iter()
            .all(|votes| votes.is_empty() || votes.iter().any(|vote| vote.turn.is_some()));
        let mut keys = Keys {
            questions: HashMap::new(),
            has_numbers: all().all(|vote| vote.number.is_some()),
            has_turns,
            answers: BTreeMap::new(),
        };
        all().for_each(|vote| keys.note_answers(vote));
        let (mut humans, mut judges) = (VoteCounts::new(), Vec::<(&str, VoteCounts<'_>)>::new());
        let mut unusable =
            people.iter().filter(|vote| keys.add(&mut humans, vote).is_none()).count();
        for vote in verdicts {
            let name = vote.voter.as_deref().unwrap_or("judge");
            let place = judges.iter().position(|(known, _)| *known == name).unwrap_or(judges.len());
            judges.extend((place == judges.len()).then(|| (name, VoteCounts::new())));
            unusable += usize::from(keys.add(&mut judges[place].1, vote).is_none());
        }

        let rates = corrected::of_people(&humans);
        let mut summary = Summary::default();
        let sides =
            judges.iter().map(|(name, ballots)| (*name, Some(ballots))).chain([(PEOPLE, None)]);
        for (subject, ballots) in sides {
            let metrics = compared(subject, &humans, ballots, &rates);
            if metrics.is_empty()
                && ballots.is_some_and(|ballots| votes_on_other_answers(&humans, ballots) == 0)
            {
                summary.warnings.push(format!(
                    "no verdict of {subject} has the question, turn and models of a person's vote"
                ));
            }
            summary.metrics.extend(metrics);
            let elsewhere = ballots.map_or(0, |ballots| votes_on_other_answers(&humans, ballots));
            summary.warnings.extend((elsewhere > 0).then(|| {
                format!(
                    "{elsewhere} votes were cast on other answers than {subject} judged, and are left out. Have people vote with `viva arena serve --from RUN`"
                )
}));
        }
        summary.metrics.sort_by_key(|metric| {
            [ALL, "turn", "gap"].iter().position(|dimension| *dimension == metric.dimension)
        });
        summary.warnings.extend((unusable > 0).then(|| {
            format!(
                "{unusable} votes or verdicts are unrated or have no question_id, and are left out"
            )
        }));
        let win_rates = corrected::win_rates(&humans, &judges, &mut summary.warnings);
        let is_met = |(key, votes): &(&Key<'_>, &[u64; 3])| {
            votes.iter().sum::<u64>() > 1
                || judges.iter().any(|(_, ballots)| ballots.contains_key(key))
        };
        let items = people.iter().map(|vote| vote.count).sum::<u64>();
        let scored = humans.iter().filter(is_met).flat_map(|(_, votes)| votes).sum();
        Self {
            counts: Counts { items, scored, unscored: items - scored, rejected: 0 },
            summary,
            win_rates,
        }
    }
}

fn votes_on_other_answers(humans: &VoteCounts<'_>, judge: &VoteCounts<'_>) -> u64 {
    let is_judged_otherwise = |key: &Key<'_>| {
        let [first, last] = [None, Some([u32::MAX; 2])].map(|answers| Key { answers, ..*key });
        !judge.contains_key(key) && judge.range(first..=last).next().is_some()
    };
    humans.iter().filter(|(key, _)| is_judged_otherwise(key)).flat_map(|(_, votes)| votes).sum()
}

/// A judge's every verdict against every vote on the same key; without a judge, every two votes.
fn compared(
    subject: &str,
    humans: &VoteCounts<'_>,
    judge: Option<&VoteCounts<'_>>,
    rates: &BTreeMap<&str, Clustered>,
) -> Vec<Metric> {
    let mut slices = BTreeMap::<(&str, usize, String), Comparisons>::new();
    let mut unjudged = 0;
    for (key, votes) in humans {
        let verdicts = judge.map(|ballots| ballots.get(key).copied().unwrap_or_default());
        let count = |one: usize, other: usize| match verdicts {
            Some(verdicts) => verdicts[one] * votes[other],
            None if one == other => votes[one] * votes[one].saturating_sub(1) / 2,
            None => u64::from(one < other) * votes[one] * votes[other],
        };
        let table = std::array::from_fn(|one| std::array::from_fn(|other| count(one, other)));
        if table == [[0; 3]; 3] {
            unjudged += judge.map_or(0, |_| votes.iter().sum());
            continue;
        }
        let [first, second] =
            key.models.map(|model| rates.get(model).and_then(Clustered::mean).unwrap_or_default());
        let gap = GAPS.iter().take_while(|(end, _)| (first - second).abs() >= *end).count();
        let turn = key.turn.map(|turn| ("turn", turn as usize, format!("turn {turn}")));
        for slice in
            [(ALL, 0, ALL.to_owned()), ("gap", gap, GAPS[gap].1.to_owned())].into_iter().chain(turn)
        {
            slices.entry(slice).or_default().add(key.question, &table);
        }
    }
    let metrics = slices.iter().flat_map(|((dimension, _, group), comparisons)| {
        comparisons.metrics(subject).map(|metric| metric.within(dimension, group))
    });
    metrics
        .map(|metric| Metric {
            unscored: if metric.dimension == ALL { unjudged } else { 0 },
            ..metric
        })
        .collect()
}
