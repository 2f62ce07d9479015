//! One question as people are shown it.

use viva_run::{Bar, Block, View};

use super::{Method, Outcome};

pub(super) fn of(outcome: Outcome) -> View {
    let Outcome { shown, scores, rank, top, prompt, method, said, .. } = outcome;
    let (is_scored, scores) = (scores.is_some(), scores.unwrap_or_default());
    let peak = scores.iter().copied().fold(f64::MIN, f64::max);
    let total: f64 = scores.iter().map(|score| (score - peak).exp()).sum();
    let count = shown.options.len() as f64;
    let bar = |(index, text): (usize, String)| {
        let (length, figure) = match (scores.get(index), method) {
            (None, _) => (0.0, String::new()),
            (Some(score), Method::Probability) => {
                let share = (score - peak).exp() / total;
                (
                    share,
                    if share < 0.001 {
                        "<0.1%".to_owned()
                    } else {
                        format!("{:.1}%", 100.0 * share)
                    },
                )
            }
            (Some(0.0), Method::Instruction) => (0.0, "left out".to_owned()),
            (Some(score), Method::Instruction) => {
                (score / count, format!("#{}", count + 1.0 - score))
            }
        };
        Bar { is_right: text == shown.answer, text, length, figure }
    };
    let note = match method {
        _ if !is_scored => "As they were shown.",
        Method::Probability => "Each option's share of the probability, going by its score.",
        Method::Instruction => "In the order that the model gave.",
    };
    let mut blocks =
        vec![Block::Options(note, shown.options.into_iter().enumerate().map(bar).collect())];
    if let Some(said) = said {
        blocks.extend((!said.reasoning.is_empty()).then_some(Block::Reasoning(said.reasoning)));
        blocks.push(Block::Reply(said.reply));
        blocks.extend(
            said.first_reply.map(|reply| Block::text("First reply, which held no ranking", reply)),
        );
        blocks.extend(said.context.iter().map(|passage| Block::text("Retrieved context", passage)));
        blocks.extend(said.served_by.map(|host| Block::text("Served by", host)));
    }
    blocks.push(Block::Prompt(prompt));
    let (expected, is_right) = (Some(shown.answer), rank.is_correct());
    View { question: shown.question, labels: shown.labels, expected, given: top, is_right, blocks }
}
