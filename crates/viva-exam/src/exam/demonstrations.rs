//! Few-shot examples for a question, chosen by shared labels, finest first.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::{BuildHasher, RandomState};

use rayon::prelude::*;
use viva_bank::wording::folded;
use viva_bank::{Group, Question, Taxonomy};
use viva_stats::SeededRng;

use super::Settings;
use super::prompt::Example;

/// The examples that are used, and each question's indices into them.
pub(super) fn choose(
    questions: &[&Question],
    training: &[Question],
    taxonomy: &Taxonomy,
    settings: &Settings,
) -> (Vec<Example>, Vec<Vec<u32>>) {
    if settings.shots == 0 {
        return (Vec::new(), vec![Vec::new(); questions.len()]);
    }
    let mut groups: HashMap<&[String], BTreeSet<Group>> = HashMap::new();
    for question in questions.iter().copied().chain(training) {
        groups.entry(&question.labels).or_insert_with(|| taxonomy.groups(&question.labels));
    }
    // By id, so that the order of the bank's rows does not change the choice.
    let mut everyone: Vec<u32> = (0..training.len() as u32).collect();
    everyone.par_sort_unstable_by_key(|&index| &training[index as usize].id);
    let mut members: BTreeMap<&Group, Vec<u32>> = BTreeMap::new();
    for &index in &everyone {
        for group in &groups[&*training[index as usize].labels] {
            members.entry(group).or_default().push(index);
        }
    }
    let hasher = RandomState::new();
    let wording = |question: &Question| hasher.hash_one(words_of(&question.question));
    let wordings: Vec<u64> = training.par_iter().map(wording).collect();

    let for_question = |question: &&Question| {
        let shared = groups[&*question.labels]
            .iter()
            .filter_map(|group| Some((group.dimension, members.get(group)?)));
        let mut pools: Vec<_> = shared.collect();
        // Among labels without levels, the rarer is taken as the finer.
        pools.sort_by_key(|&(dimension, members)| (Reverse(dimension), members.len()));
        let pools = pools.into_iter().map(|(_, members)| members).chain([&everyone]);
        let rng = SeededRng::new(settings.seed, "demonstrations", &question.id);
        pick(pools, rng, &wordings, wording(question), settings.shots)
    };
    let mut chosen: Vec<Vec<u32>> = questions.par_iter().map(for_question).collect();

    let mut examples = Vec::new();
    let mut places = vec![None; training.len()];
    for index in chosen.iter_mut().flatten() {
        let question = &training[*index as usize];
        *index = *places[*index as usize].get_or_insert_with(|| {
            examples.push(Example::new(question));
            examples.len() as u32 - 1
        });
    }
    (examples, chosen)
}

/// Banks repeat a question with other blanks and punctuation, and it is still the same question.
fn words_of(question: &str) -> String {
    let mut words = question.replace("[MASK]", "");
    words.retain(char::is_alphanumeric);
    folded(&words)
}

/// Draws from each circle in turn, never a wording twice. The closest example comes last, next
/// to the question.
fn pick<'a>(
    pools: impl Iterator<Item = &'a Vec<u32>>,
    mut rng: SeededRng,
    wordings: &[u64],
    own: u64,
    shots: usize,
) -> Vec<u32> {
    let mut chosen = Vec::with_capacity(shots);
    let mut taken = vec![own];
    'pools: for members in pools {
        for candidate in rng.permutation(members.len()).map(|index| members[index]) {
            let wording = wordings[candidate as usize];
            if !taken.contains(&wording) {
                taken.push(wording);
                chosen.push(candidate);
            }
            if chosen.len() == shots {
                break 'pools;
            }
        }
    }
    chosen.reverse();
    chosen
}
