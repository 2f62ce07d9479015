//! A record as people are shown it.

use viva_arena::Winner;
use viva_run::{Conversation, Exchange, ItemScores, Rival, View};

use super::outcome::{Finding, Outcome, Pair, RivalRole, Work};
use super::summary::values;

pub(super) fn exchanges(prompts: &[String], answers: &[String]) -> Vec<Exchange> {
    prompts
        .iter()
        .zip(answers)
        .map(|(prompt, answer)| Exchange { prompt: prompt.clone(), answer: answer.clone() })
        .collect()
}

pub(super) fn item_scores(outcome: &Outcome) -> ItemScores<'_> {
    let mut item_scores = ItemScores {
        question: &outcome.question,
        expected: "",
        keywords: outcome
            .prompts
            .iter()
            .skip(1)
            .chain(outcome.answers.last())
            .map(String::as_str)
            .collect(),
        labels: &outcome.labels,
        values: values(&outcome.work, false),
        rival: None,
    };
    match &outcome.work {
        Work::Grade { opinions, .. } => {
            item_scores.keywords.extend(opinions.iter().map(|opinion| &*opinion.judgment))
        }
        Work::Pair(pair) => {
            item_scores.keywords.extend(pair.rival_answers.last().map(String::as_str));
            item_scores.rival = (pair.role != RivalRole::Baseline)
                .then(|| Rival { subject: &pair.rival, values: values(&outcome.work, true) });
        }
        _ => {}
    }
    item_scores
}

pub(super) fn of(outcome: Outcome) -> View {
    let own = Conversation {
        model: String::new(),
        exchanges: exchanges(&outcome.prompts, &outcome.answers),
        is_preferred: false,
    };
    let mut view = View {
        question: outcome.question,
        labels: outcome.labels,
        conversations: vec![own],
        ..View::default()
    };
    match outcome.work {
        Work::Answer { retrieved, .. } => view
            .texts
            .extend(retrieved.into_iter().map(|passage| ("Retrieved context".to_owned(), passage))),
        Work::Reference => view.labels.push("the judge's own solution".to_owned()),
        Work::Grade { score: Some(_), opinions } if opinions.is_empty() => {
            view.texts.push(filtered())
        }
        Work::Grade { opinions, .. } => {
            view.reasons.extend(opinions.iter().map(|opinion| opinion.reasons(&opinion.graded())))
        }
        Work::Pair(pair) => add_pair(&mut view, &pair, &outcome.prompts),
        Work::Review { findings, .. } => add_findings(&mut view, &findings),
    }
    view
}

fn filtered() -> (String, String) {
    let text =
        "The provider's filter blocked an answer. It gets the worst result, with no judge asked.";
    ("Filtered".to_owned(), text.to_owned())
}

fn add_pair(view: &mut View, pair: &Pair, prompts: &[String]) {
    let (models, own) = ([&*pair.model, &pair.rival], &mut view.conversations[0]);
    (own.model, own.is_preferred) = (pair.model.clone(), pair.winner == Some(Winner::First));
    let is_preferred = pair.winner == Some(Winner::Second);
    view.conversations.push(Conversation {
        model: pair.rival.clone(),
        exchanges: exchanges(prompts, &pair.rival_answers),
        is_preferred,
    });
    view.texts.extend((pair.winner.is_some() && pair.games.is_empty()).then(filtered));
    view.given = pair.winner.map(|winner| winner.in_words(models));
    view.reasons.extend(pair.games.iter().flat_map(|games| games.reasons(models, false)));
}

fn add_findings(view: &mut View, findings: &[Finding]) {
    let word = |passed: Option<bool>| {
        passed.map_or("no verdict", |passed| if passed { "passed" } else { "failed" })
    };
    let lines = Vec::from_iter(
        findings.iter().map(|finding| format!("{}: {}", finding.name, word(finding.passed))),
    );
    view.texts.push(("Criteria and checks".to_owned(), lines.join("\n")));
    view.is_right = findings.iter().try_fold(true, |all, finding| Some(all & finding.passed?));
    for (finding, opinion) in findings
        .iter()
        .flat_map(|finding| finding.opinions.iter().map(move |opinion| (finding, opinion)))
    {
        view.reasons.push(opinion.reasons(&format!(
            ", on {}: {}",
            finding.name,
            word(opinion.verdict)
        )));
    }
}
