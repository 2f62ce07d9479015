//! A request's messages as the text that the model continues.

use serde_json::{Value, json};
use viva_model::{Message, ModelError, Request};

use super::constraint::Reasoning;
use super::tool_text;
use crate::chat::ChatTemplate;

/// Where a base model would go on to speak for the user.
const NEXT_TURN: &str = "\nUser:";

pub(super) struct Prompt {
    pub text: String,
    pub reasoning: Reasoning,
    pub stop: Option<&'static str>,
}

impl Prompt {
    pub fn new(request: &Request, chat: Option<&ChatTemplate>) -> Result<Self, ModelError> {
        if request.messages.iter().any(|message| !message.images().is_empty()) {
            return Err(ModelError::Misconfigured(
                "the embedded engine reads no images. Serve the model with vLLM, llama.cpp or \
                 `transformers serve`, and name it with that provider"
                    .to_owned(),
            ));
        }
        let Some(chat) = chat else { return Ok(Self::plain(&in_words(request))) };
        let mut variables = request.extra.clone();
        let wants_reasoning = request.sampling.wants_reasoning();
        variables.extend(wants_reasoning.map(|wants| ("enable_thinking".to_owned(), wants.into())));
        let turns = if chat.knows_tool_tags {
            let tools = Vec::from_iter(request.tools.iter().map(|tool| tool.declaration()));
            variables.extend((!tools.is_empty()).then(|| ("tools".to_owned(), tools.into())));
            request.messages.iter().map(turn).collect()
        } else {
            Vec::from_iter(in_words(request).iter().map(turn))
        };
        let text = chat.prompt(turns, variables)?;
        let reasoning = match text.trim_end() {
            text if text.ends_with("<think>") => Reasoning::Begun,
            text if chat.knows_reasoning && !text.ends_with("</think>") => Reasoning::Possible,
            _ => Reasoning::None,
        };
        Ok(Self { text, reasoning, stop: None })
    }

    /// A base model continues a lone message as it is, and a dialogue as a script.
    fn plain(messages: &[Message]) -> Self {
        if let [Message::User { text, .. }] = messages {
            return Self { text: text.clone(), reasoning: Reasoning::None, stop: None };
        }
        let line = |message: &Message| match message {
            Message::System(text) => format!("{text}\n\n"),
            Message::Assistant(reply) => format!("Assistant: {}\n", reply.text.trim()),
            other => format!("User: {}\n", other.text()),
        };
        let text = messages.iter().map(line).collect::<String>() + "Assistant:";
        Self { text, reasoning: Reasoning::None, stop: Some(NEXT_TURN) }
    }
}

/// A message as templates expect it.
pub(crate) fn turn(message: &Message) -> Value {
    let mut turn = json!({"role": message.role(), "content": message.text()});
    match message {
        Message::Assistant(reply) if !reply.tool_calls.is_empty() => {
            let calls = reply.tool_calls.iter().map(|call| {
                let function = json!({"name": call.name, "arguments": call.valid_arguments()});
                json!({"type": "function", "id": call.id, "function": function})
            });
            turn["tool_calls"] = calls.collect();
            // Templates know it by one of these names.
            for name in ["reasoning_content", "thinking"]
                .into_iter()
                .filter(|_| !reply.reasoning.is_empty())
            {
                turn[name] = json!(reply.reasoning);
            }
        }
        Message::Tool { call_id, name, .. } => {
            (turn["tool_call_id"], turn["name"]) = (json!(call_id), json!(name));
        }
        _ => {}
    }
    turn
}

/// The dialogue with its tools, calls and results written into ordinary turns.
fn in_words(request: &Request) -> Vec<Message> {
    let mut messages = Vec::new();
    for message in &request.messages {
        match (message, messages.last_mut()) {
            (Message::Tool { text, .. }, Some(Message::User { text: results, .. })) => {
                *results += &format!("\n{}", tool_text::result(text));
            }
            (Message::Tool { text, .. }, _) => {
                messages.push(Message::user(tool_text::result(text)));
            }
            (Message::Assistant(reply), _) => {
                messages
                    .push(Message::Assistant(viva_model::Reply::saying(tool_text::written(reply))));
            }
            _ => messages.push(message.clone()),
        }
    }
    if !request.tools.is_empty() {
        let instructions = tool_text::instructions(&request.tools);
        match messages.first_mut() {
            Some(Message::System(text)) => *text += &format!("\n\n{instructions}"),
            _ => messages.insert(0, Message::System(instructions)),
        }
    }
    messages
}
