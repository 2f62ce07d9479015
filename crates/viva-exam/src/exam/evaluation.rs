//! The exam as the runner sees it.

use async_trait::async_trait;
use viva_model::ModelError;
use viva_run::{
    Attempt, Evaluation, Exchange, Group, Item, ItemScores, Measure, Models, Stage, Summary, View,
};
use viva_store::{Record, Records, StoreError};

use super::{Exam, Outcome, ShownQuestion, Task, health, summary, view};

#[async_trait]
impl Evaluation for Exam {
    const KIND: &'static str = "exam";
    const VERSION: u32 = 3;
    const BUDGETS_IN_ROUNDS: bool = false;
    const COLUMNS: &'static [&'static str] = &[
        "question", "answer", "top", "rank", "labels", "options", "scores", "method", "repeat",
        "reply", "correct",
    ];

    type Task = Task;
    type Outcome = Outcome;

    fn measurements(&self) -> u64 {
        self.entries.len() as u64
            * self.subjects.iter().map(|subject| u64::from(self.repeats(subject))).sum::<u64>()
    }

    fn plan(
        &self,
        number: usize,
        _: Records<'_, Outcome>,
    ) -> Result<Option<Stage<'_, Task>>, StoreError> {
        let Some(subjects) = self.stages().nth(number) else { return Ok(None) };
        let models = Vec::from_iter(subjects.iter().map(|subject| subject.name.clone()));
        // Each question has a block of positions, with a place for each repeat of each subject.
        let block = subjects.len() as u32 * self.settings.repeats;
        let places = subjects.into_iter().zip(0..).flat_map(|(subject, index)| {
            let first = index * self.settings.repeats;
            (0..self.repeats(subject)).map(move |repeat| (subject, repeat, first + repeat))
        });
        let places = Vec::from_iter(places);
        let len = (self.entries.len() * places.len()) as u64;
        let items = self.entries.iter().flat_map(move |entry| {
            places.clone().into_iter().map(move |(subject, repeat, place)| Item {
                id: entry.question.id.clone(),
                subject: subject.name.clone(),
                position: entry.position * block + place,
                task: self.task(subject, entry, repeat),
            })
        });
        Ok(Some(Stage {
            title: models.join(", "),
            models,
            measures: true,
            len,
            items: Box::new(items),
        }))
    }

    async fn attempt(
        &self,
        task: Task,
        models: &Models<'_>,
    ) -> Result<Attempt<Outcome>, ModelError> {
        let subject = task.subject.clone();
        self.put(task, &models.get(&subject, viva_store::SUBJECT)).await
    }

    fn summarise(&self, records: impl Iterator<Item = Record<Outcome>>) -> Summary {
        summary::summarise(self, records)
    }

    fn measures(&self) -> Vec<Measure> {
        summary::measures(self)
    }

    fn other_metrics(&self) -> Vec<&str> {
        vec![health::RELEASE_GAP]
    }

    fn chance(&self, metric: &str, group: Option<&str>) -> Option<f64> {
        summary::chance(self, metric, group)
    }

    fn options_digest(Outcome { shown, .. }: &Outcome) -> Option<u32> {
        let own = shown.own_options.iter().filter_map(|&index| shown.options.get(index));
        // A sum, so that their order does not matter.
        Some(own.fold(0, |sum, option| {
            sum.wrapping_add(viva_bank::terms::hash(option.as_bytes()) as u32)
        }))
    }

    fn groups(&self, labels: &[String]) -> Vec<Group> {
        let described = |group: viva_bank::Group| Group {
            parent: self
                .taxonomy
                .parent(&group)
                .map(|parent| (parent.dimension.to_string(), parent.name)),
            dimension: group.dimension.to_string(),
            name: group.name,
        };
        self.taxonomy.groups(labels).into_iter().map(described).collect()
    }

    fn item_scores(outcome: &Outcome) -> ItemScores<'_> {
        let ShownQuestion { question, answer, labels, .. } = &outcome.shown;
        let reply = outcome.said.as_ref().map(|said| &said.reply);
        let keywords = [outcome.top.as_ref(), reply].into_iter().flatten();
        ItemScores {
            question,
            expected: answer,
            keywords: keywords.map(String::as_str).collect(),
            labels,
            values: summary::values(outcome),
            rival: None,
        }
    }

    fn view(outcome: Outcome) -> View {
        view::of(outcome)
    }

    fn exchanges(Outcome { prompt, said, .. }: Outcome) -> Vec<Exchange> {
        Vec::from_iter(said.map(|said| Exchange { prompt, answer: said.reply }))
    }
}
