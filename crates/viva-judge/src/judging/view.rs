//! A record as people are shown it.

use viva_arena::Winner;
use viva_run::{Block, Conversation, Exchange, ItemScores, Rival, View};

use super::outcome::{Finding, Outcome, RivalRole, Work};
use super::summary::values;

const FILTERED: &str =
    "The provider's filter blocked an answer. It gets the worst result, with no judge asked.";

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

pub(super) fn of(Outcome { question, labels, prompts, answers, work, .. }: Outcome) -> View {
    let mut view = View { question, labels, ..View::default() };
    let side = |model: &str, answers, is_preferred| Conversation {
        model: model.to_owned(),
        exchanges: exchanges(&prompts, answers),
        is_preferred,
    };
    let (mut sides, mut reasons, mut texts) =
        (vec![side("", &answers, false)], Vec::new(), Vec::new());
    let filtered = || Block::text("Filtered", FILTERED);
    match &work {
        Work::Answer { retrieved, .. } => {
            texts.extend(retrieved.iter().map(|text| Block::text("Retrieved context", text)))
        }
        Work::Reference => view.labels.push("the judge's own solution".to_owned()),
        Work::Grade { score: Some(_), opinions } if opinions.is_empty() => texts.push(filtered()),
        Work::Grade { opinions, .. } => {
            reasons.extend(opinions.iter().map(|opinion| opinion.reasons(&opinion.graded())))
        }
        Work::Pair(pair) => {
            let models = [&*pair.model, &pair.rival];
            sides = vec![
                side(&pair.model, &answers, pair.winner == Some(Winner::First)),
                side(&pair.rival, &pair.rival_answers, pair.winner == Some(Winner::Second)),
            ];
            texts.extend((pair.winner.is_some() && pair.games.is_empty()).then(filtered));
            view.given = pair.winner.map(|winner| winner.in_words(models));
            reasons.extend(pair.games.iter().flat_map(|games| games.reasons(models, false)));
        }
        Work::Review { findings, .. } => {
            let line = |name: &str, passed: Option<bool>| {
                format!(
                    "{name}: {}",
                    passed.map_or("no verdict", |passed| if passed { "passed" } else { "failed" })
                )
            };
            let lines = Vec::from_iter(findings.iter().map(|one| line(&one.name, one.passed)));
            texts.push(Block::text("Criteria and checks", lines.join("\n")));
            view.is_right = findings.iter().try_fold(true, |all, one| Some(all & one.passed?));
            for Finding { name, opinions, .. } in findings {
                reasons.extend(opinions.iter().map(|opinion| {
                    opinion.reasons(&format!(", on {}", line(name, opinion.verdict)))
                }));
            }
        }
    }
    view.blocks = vec![Block::Conversations(sides), Block::Reasons(reasons)];
    view.blocks.extend(texts);
    view
}
