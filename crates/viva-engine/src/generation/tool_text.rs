//! Tool calls as text. Every model uses the tags that Qwen and Hermes were trained on; a model
//! whose template does not know them is told of them in its system prompt.

use serde_json::{Value, json};
use viva_model::{Finish, Reply, Tool, ToolCall};

pub(crate) const OPEN_CALL: &str = "<tool_call>";
pub(super) const CLOSE_CALL: &str = "</tool_call>";

pub(super) fn instructions(tools: &[Tool]) -> String {
    let declarations = Vec::from_iter(tools.iter().map(|tool| json!(tool).to_string()));
    include_str!("../../prompts/tools.txt").trim_end().replace("TOOLS", &declarations.join("\n"))
}

pub(super) fn written(reply: &Reply) -> String {
    let call = |call: &ToolCall| {
        let (name, arguments) = (json!(call.name), call.valid_arguments());
        format!("{OPEN_CALL}\n{{\"name\": {name}, \"arguments\": {arguments}}}\n{CLOSE_CALL}")
    };
    let text = (!reply.text.is_empty()).then(|| reply.text.clone());
    Vec::from_iter(text.into_iter().chain(reply.tool_calls.iter().map(call))).join("\n")
}

pub(super) fn result(text: &str) -> String {
    format!("<tool_response>\n{text}\n</tool_response>")
}

/// Moves the calls in `written`, which starts inside the first, into `reply`. One that was cut
/// short is left out.
pub(super) fn add_calls(reply: &mut Reply, mut written: &str, earlier_calls: usize) {
    loop {
        let mut values = serde_json::Deserializer::from_str(written).into_iter::<Value>();
        let Some(Ok(mut call)) = values.next() else { break };
        reply.tool_calls.push(ToolCall {
            id: format!("call_{}", earlier_calls + reply.tool_calls.len()),
            name: call["name"].as_str().unwrap_or_default().to_owned(),
            arguments: call.get_mut("arguments").map(Value::take).unwrap_or_default(),
        });
        let Some((_, next)) = written[values.byte_offset()..].split_once(OPEN_CALL) else { break };
        written = next;
    }
    if reply.finish == Finish::Stop && !reply.tool_calls.is_empty() {
        reply.finish = Finish::ToolCalls;
    }
}
