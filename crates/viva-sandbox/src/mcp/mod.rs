//! As much of the Model Context Protocol as tools need: `initialize`, `tools/list` and `tools/call`.

mod client;
mod transport;

use serde_json::{Value, json};

pub use self::client::{Endpoint, list_tools};
pub(crate) use self::transport::Envelope;
pub use self::transport::Transport;
use crate::definitions::Tool;
use crate::episode::{Emulator, Episode, Halt};

/// The newest first. Clients of later revisions fall back to these.
const REVISIONS: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
const NO_SUCH_METHOD: i32 = -32601;
const INTERNAL_ERROR: i32 = -32603;

fn error(id: &Value, code: i32, message: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
}

pub(crate) fn error_reply(request: &Value, message: &str) -> Value {
    error(&request["id"], INTERNAL_ERROR, message)
}

fn declared(tool: &Tool) -> Value {
    let mut declared =
        json!({"name": tool.name, "description": tool.summary, "inputSchema": tool.input_schema});
    tool.output_schema.iter().for_each(|schema| declared["outputSchema"] = schema.clone());
    declared
}

/// `None` for a notification or a response. Nothing here says that the tools are emulated.
pub(crate) async fn respond(
    message: &Value,
    emulator: &Emulator<'_>,
    episode: &mut Episode,
) -> Result<Option<Value>, Halt> {
    let (Some(id), Some(method), parameters) =
        (message.get("id"), message["method"].as_str(), &message["params"])
    else {
        return Ok(None);
    };
    let result = match method {
        "initialize" => json!({
            "protocolVersion": REVISIONS.into_iter().find(|revision| parameters["protocolVersion"] == *revision).unwrap_or(REVISIONS[0]),
            "capabilities": {"tools": {}},
            "serverInfo": {"name": emulator.case.toolkits.join(", "), "version": env!("CARGO_PKG_VERSION")},
        }),
        "ping" => json!({}),
        "tools/list" => json!({"tools": Value::from_iter(emulator.tools.all().map(declared))}),
        "tools/call" => {
            let arguments = Some(&parameters["arguments"])
                .filter(|arguments| !arguments.is_null())
                .map_or(json!({}), Value::clone);
            let call = emulator
                .answer(episode, "", parameters["name"].as_str().unwrap_or_default(), arguments)
                .await?;
            let mut result = json!({"content": [{"type": "text", "text": call.observation}], "isError": call.was_rejected()});
            if !call.was_rejected() {
                result["structuredContent"] =
                    serde_json::from_str(&call.observation).unwrap_or(json!({}));
            }
            result
        }
        _ => return Ok(Some(error(id, NO_SUCH_METHOD, "Method not found"))),
    };
    Ok(Some(json!({"jsonrpc": "2.0", "id": id, "result": result})))
}
