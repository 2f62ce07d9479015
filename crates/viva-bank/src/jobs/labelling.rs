//! A model labels a question by walking down the taxonomy.

use serde_json::json;
use viva_grade::{Labelled, says_none};
use viva_model::ModelError;

use super::flaws::Flaw;
use super::{Draft, TaskContext};
use crate::bank::Question;
use crate::labeller;
use crate::taxonomy::Taxonomy;

const MAX_CHOICES: usize = 2;
/// For a model that does not say how sure it is.
const UNSTATED: f64 = 0.5;

/// The places of the names chosen, and the confidence. An empty choice stops at the parent.
fn read(reply: &str, names: &[&String], may_stop: bool) -> Option<(Vec<usize>, f64)> {
    let fields = Labelled::of(reply, &["Choice", "Confidence"]);
    let said =
        fields.last("Choice").unwrap_or(reply).lines().next()?.trim().trim_matches(['*', '.', '"']);
    let named = |part: &str| {
        names.iter().position(|name| name.to_lowercase() == part.trim().to_lowercase())
    };
    let place = |part: &str| named(part).or_else(|| named(part.split(['(', '（']).next()?));
    let mut places = place(said).map_or_else(
        || said.split([';', '；', ',']).filter_map(place).take(MAX_CHOICES).collect(),
        |only| vec![only],
    );
    places.dedup();
    let figure = fields.last("Confidence").and_then(|text| {
        text.split(|mark: char| !mark.is_ascii_digit() && mark != '.').next()?.parse::<f64>().ok()
    });
    let confidence = figure
        .map_or(UNSTATED, |figure| if figure > 1.0 { figure / 100.0 } else { figure })
        .min(1.0);
    (!places.is_empty() || (may_stop && says_none(said))).then_some((places, confidence))
}

impl TaskContext<'_> {
    pub(super) async fn place(
        &self,
        question: &Question,
        taxonomy: &Taxonomy,
    ) -> Result<Draft, ModelError> {
        let (mut reached, mut next, mut replies) = (vec![(&[][..], 1.0)], 0, Vec::new());
        while let Some(&(path, sureness)) = reached.get(next) {
            next += 1;
            let children = Vec::from_iter(taxonomy.children(path));
            let names = Vec::from_iter(children.iter().filter_map(|child| child.last()));
            if names.is_empty() {
                continue;
            }
            let variables = json!({"question": question.question, "answer": question.answer, "path": path, "names": names});
            let choices = names
                .iter()
                .map(|name| json!(name).to_string())
                .chain((!path.is_empty()).then(|| "\"none\"".to_owned()));
            let grammar = format!(
                r#"start: "Choice: " ({}) "\nConfidence: " /[1-9][0-9]|100/"#,
                Vec::from_iter(choices).join(" | ")
            );
            let (reply, reading) = self
                .ask(
                    (&self.job.model, viva_store::SUBJECT),
                    "place",
                    &variables,
                    grammar,
                    |reply| read(reply, &names, !path.is_empty()),
                )
                .await?;
            let (places, confidence) = reading.unwrap_or_default();
            reached
                .extend(places.into_iter().map(|place| (children[place], sureness * confidence)));
            replies.push(reply);
        }
        if reached.len() == 1 {
            return Ok(Draft {
                question: Some(question.clone()),
                flaw: Some(Flaw::Unreadable),
                reply: replies.concat(),
                ..Draft::default()
            });
        }
        let labels = reached.iter().filter_map(|(path, sureness)| Some((path.last()?, *sureness)));
        let labeller::Labelled { question, confidence } =
            labeller::Labelled::new(question.clone(), labels, &self.author());
        Ok(Draft { flaw: None, question: Some(question), confidence, reply: replies.join("\n\n") })
    }
}
