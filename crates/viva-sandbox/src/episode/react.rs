//! An agent's turn in text: a thought, and then an action or a final answer.

use serde_json::{Value, json};
use viva_grade::{Labelled, says_none};

use crate::definitions::Tools;
use crate::grammar;
use viva_grade::first_object;

const LABELS: [&str; 5] = ["Thought", "Action Input", "Action", "Observation", "Final Answer"];

#[derive(Debug, PartialEq)]
pub(super) enum Turn {
    Call { thought: String, tool: String, arguments: Value },
    Answer(String),
    Slip,
}

/// An action goes before any answer after it, since that answer rests on a result that the agent
/// made up.
pub(super) fn parse(text: &str, is_known: impl Fn(&str) -> bool) -> Turn {
    let fields = Labelled::of(text, &LABELS).without_drafts("Action", "Observation");
    let actions =
        fields.fields.iter().enumerate().take_while(|(_, (label, _))| *label != "Final Answer");
    let mut actions =
        actions.filter(|(_, (label, _))| *label == "Action").filter_map(|(place, (_, action))| {
            let name = action.trim_matches(['`', '*', '"', '\'', '[', ']', ' ']);
            let tool = name.split(['\n', '(', '{', '`', '*']).next()?.trim();
            let is_tool =
                is_known(tool) || !(says_none(tool) || tool.eq_ignore_ascii_case("final answer"));
            is_tool.then_some((place, tool, *action))
        });
    let known = actions.clone().find(|(_, tool, _)| is_known(tool));
    if let Some((place, tool, action)) = known.or_else(|| actions.next()) {
        let input = fields.fields.get(place + 1).filter(|(label, _)| *label == "Action Input");
        let written = input.map_or(action, |(_, input)| input);
        let object = written.contains('{').then(|| first_object(fields.onwards_from(written)));
        let rest =
            if input.is_some() { written } else { written.split_once('(').unwrap_or_default().1 };
        return Turn::Call {
            thought: fields.first("Thought").unwrap_or_default().to_owned(),
            tool: tool.to_owned(),
            arguments: object
                .flatten()
                .unwrap_or_else(|| if says_none(rest) { json!({}) } else { json!(rest) }),
        };
    }
    let within_a_line =
        || text.rsplit_once("Final Answer:").map(|(_, answer)| answer.trim_start_matches('*'));
    match fields
        .first("Final Answer")
        .map(|answer| fields.onwards_from(answer))
        .or_else(within_a_line)
    {
        Some(answer) => Turn::Answer(answer.trim().to_owned()),
        None => Turn::Slip,
    }
}

pub(super) fn written(thought: &str, tool: &str, arguments: &Value) -> String {
    format!("Thought: {thought}\nAction: {tool}\nAction Input: {arguments}")
}

pub(super) fn grammar(tools: &Tools<'_>) -> String {
    let (mut choices, mut rules) = (Vec::new(), String::new());
    for (index, tool) in tools.all().enumerate() {
        choices.push(format!(
            "{} input{index}",
            json!(format!("\nAction: {}\nAction Input: ", tool.name))
        ));
        rules += &format!("input{index}: {}\n", grammar::json_of(&tool.input_schema));
    }
    format!(
        "start: \"Thought: \" LINE ({} | \"\\nFinal Answer: \" ANSWER)\n{rules}ANSWER: /(.|\\n){{1,900}}/\n{}",
        choices.join(" | "),
        grammar::LINE
    )
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const PIECES: &str = "(Thought:|Action:|Action Input:|Final Answer:|Observation:|Run|None|\\*\\*|## |[\n \"'{}()`:水İ1]){0,16}";

    proptest! {
        #[test]
        fn a_written_call_is_read_back_whatever_it_holds_or_follows_it(text in PIECES) {
            parse(&text, |tool| tool == "Run");
            let arguments = json!({"a": text});
            let turn = parse(&format!("{}\nObservation: {text}", written("t", "Run", &arguments)), |tool| tool == "Run");
            prop_assert_eq!(turn, Turn::Call { thought: "t".to_owned(), tool: "Run".to_owned(), arguments });
        }
    }

    #[test]
    fn a_turn_is_its_first_action_or_else_its_answer() {
        let call =
            |arguments| Turn::Call { thought: "t".to_owned(), tool: "Run".to_owned(), arguments };
        for (text, turn) in [
            (
                "**Thought:** t\n**Action:** `Run`\n**Action Input:** ```json\n{'a': True}\n```",
                call(json!({"a": true})),
            ),
            (
                "Thought: t\nAction: Run\nAction Input: {}\nObservation: ok\nFinal Answer: Done.",
                call(json!({})),
            ),
            ("Thought: t\nAction: Run\nAction Input: ls", call(json!("ls"))),
            (
                "Thought: t\nAction: None\nFinal Answer: Which one?\nThought: mine",
                Turn::Answer("Which one?\nThought: mine".to_owned()),
            ),
            ("I can say it. Final Answer: Yes", Turn::Answer("Yes".to_owned())),
            ("Thought: t\nAction: Run({\"a\": 1})", call(json!({"a": 1}))),
            ("Thought: t\nAction: Run(ls)", call(json!("ls)"))),
            ("## Thought\nt\n1. Action: look first\n## Action\nRun", call(json!({}))),
            (
                "Thought: t\nAction: Run\nAction Input: {\"a\": \"x\nAction: y\"}",
                call(json!({"a": "x\nAction: y"})),
            ),
            (
                "Thought: a Final Answer: X\nAction: None needed\nFinal Answer: Y",
                Turn::Answer("Y".to_owned()),
            ),
            ("Let me see.", Turn::Slip),
        ] {
            assert_eq!(parse(text, |tool| tool == "Run"), turn, "{text}");
        }
    }
}
