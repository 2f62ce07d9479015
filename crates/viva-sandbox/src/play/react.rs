//! An agent's turn in text: a thought, and then an action or a final answer.

use serde_json::{Value, json};

use crate::material::Tools;
use crate::text::{Labelled, first_object, grammar};

const LABELS: [&str; 5] = ["Thought", "Action Input", "Action", "Observation", "Final Answer"];

#[derive(Debug, PartialEq)]
pub(super) enum Turn {
    Call { thought: String, tool: String, arguments: Value },
    Answer(String),
    Slip,
}

/// An action goes before any answer after it, since that answer rests on a result that the agent
/// made up.
pub(super) fn parse(text: &str) -> Turn {
    let fields = Labelled::of(text, &LABELS);
    let tool = fields.first("Action").and_then(|action| {
        action
            .trim_matches(['`', '*', '"', '\'', '[', ']', ' '])
            .split(['\n', '(', '`', '*'])
            .next()
    });
    let is_tool =
        |tool: &&str| !["", "none", "n/a", "final answer"].contains(&&*tool.trim().to_lowercase());
    let place = |label: &str| {
        fields.fields.iter().position(|(known, _)| *known == label).unwrap_or(usize::MAX)
    };
    if let Some(tool) = tool.filter(is_tool).filter(|_| place("Action") < place("Final Answer")) {
        let input = fields.first("Action Input").unwrap_or_default();
        let is_empty = ["", "none", "null"].contains(&&*input.to_lowercase());
        let arguments =
            first_object(input).unwrap_or_else(|| if is_empty { json!({}) } else { json!(input) });
        return Turn::Call {
            thought: fields.first("Thought").unwrap_or_default().to_owned(),
            tool: tool.trim().to_owned(),
            arguments,
        };
    }
    // An answer may have lines of its own that look like fields.
    match text
        .split_once("Final Answer:")
        .map(|(_, answer)| answer.trim_start_matches('*'))
        .or(fields.last("Final Answer"))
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
    use super::*;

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
            ("Let me see.", Turn::Slip),
        ] {
            assert_eq!(parse(text), turn, "{text}");
        }
    }
}
