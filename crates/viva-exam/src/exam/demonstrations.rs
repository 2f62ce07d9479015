//! Worked examples for a question, chosen by shared labels, finest first.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use viva_stats::Draws;

use super::Settings;
use crate::bank::Question;
use crate::taxonomy::{Dimension, Group, Taxonomy};
use crate::wording::normalised;

pub(super) struct Chooser<'a> {
    taxonomy: &'a Taxonomy,
    /// Each training question's text, normalised.
    texts: Vec<String>,
    everyone: Vec<usize>,
    members: BTreeMap<Group, Vec<usize>>,
}

impl<'a> Chooser<'a> {
    pub fn new(training: &[Question], taxonomy: &'a Taxonomy) -> Self {
        // By id, so that the order of the bank's rows does not change the choice.
        let mut everyone: Vec<usize> = (0..training.len()).collect();
        everyone.sort_by_key(|&index| &training[index].id);
        let mut members: BTreeMap<Group, Vec<usize>> = BTreeMap::new();
        for &index in &everyone {
            for group in taxonomy.groups(&training[index].labels) {
                members.entry(group).or_default().push(index);
            }
        }
        Self {
            taxonomy,
            texts: training.iter().map(|example| normalised(&example.question)).collect(),
            everyone,
            members,
        }
    }

    /// Indices into the training bank, with the closest example last, next to the question.
    pub fn choose(&self, question: &Question, settings: &Settings) -> Vec<usize> {
        let groups = self.taxonomy.groups(&question.labels);
        let mut circles: Vec<(Dimension, &Vec<usize>)> = groups
            .iter()
            .filter_map(|group| Some((group.dimension, self.members.get(group)?)))
            .collect();
        // Among labels without levels, the rarer is taken as the finer.
        circles.sort_by_key(|&(dimension, members)| (Reverse(dimension), members.len()));

        let own_text = normalised(&question.question);
        let mut draws = Draws::new(settings.seed, "demonstrations", &question.id);
        let mut chosen: Vec<usize> = Vec::new();
        for members in circles.into_iter().map(|(_, members)| members).chain([&self.everyone]) {
            for candidate in draws.permutation(members.len()).map(|index| members[index]) {
                if chosen.len() == settings.shots {
                    break;
                }
                let text = &self.texts[candidate];
                if *text != own_text && chosen.iter().all(|&other| self.texts[other] != *text) {
                    chosen.push(candidate);
                }
            }
        }
        chosen.reverse();
        chosen
    }
}
