//! Asks an MCP server for its list of tools. There is no code here that could call one.

use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, Take};
use tokio::process::{Child, ChildStdin, ChildStdout};

use crate::SandboxError;
use crate::process_group::ProcessGroup;

const TIMEOUT: Duration = Duration::from_secs(60);
const MAX_PAGES: usize = 100;
const MAX_BYTES: usize = 64 << 20;

pub struct Endpoint {
    /// An address, or a command that serves on its standard input.
    pub target: String,
    pub headers: Vec<(String, String)>,
}

enum Line {
    Program {
        _child: Box<(Child, ProcessGroup)>,
        input: ChildStdin,
        output: BufReader<Take<ChildStdout>>,
    },
    Http {
        url: String,
        headers: Vec<(String, String)>,
    },
}

impl Line {
    fn open(Endpoint { target, headers }: Endpoint) -> Result<Self, String> {
        if target.starts_with("http://") || target.starts_with("https://") {
            headers
                .iter()
                .filter_map(|(_, value)| value.rsplit(' ').next())
                .for_each(viva_model::secrets::register);
            return Ok(Self::Http { url: target, headers });
        }
        let words = shlex::split(target.trim_start_matches("cmd:")).unwrap_or_default();
        let (program, arguments) =
            words.split_first().ok_or("it is neither an address nor a command")?;
        let mut command = tokio::process::Command::new(program);
        command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped());
        let (mut child, group) =
            ProcessGroup::spawn(&mut command).map_err(|error| error.to_string())?;
        let (input, output) =
            child.stdin.take().zip(child.stdout.take()).ok_or("it has no standard input")?;
        Ok(Self::Program {
            _child: Box::new((child, group)),
            input,
            output: BufReader::new(output.take(MAX_BYTES as u64)),
        })
    }

    /// Returns the result, or null for a notification.
    async fn send(&mut self, message: Value) -> Result<Value, String> {
        let is_reply =
            |reply: &Value| reply["id"] == message["id"] && reply.get("method").is_none();
        let mut found = None;
        match self {
            Self::Program { input, output, .. } => {
                input
                    .write_all(format!("{message}\n").as_bytes())
                    .await
                    .map_err(|error| error.to_string())?;
                let mut line = String::new();
                while found.is_none()
                    && message.get("id").is_some()
                    && output.read_line(&mut line).await.is_ok_and(|read| read > 0)
                {
                    found = serde_json::from_str(&std::mem::take(&mut line)).ok().filter(is_reply);
                }
            }
            Self::Http { url, headers } => {
                // Many servers send `/mcp` on to `/mcp/`. The headers must not leave the host.
                let nearby = reqwest::redirect::Policy::custom(|next| match next.previous() {
                    [first] if first.origin() == next.url().origin() => next.follow(),
                    _ => next.stop(),
                });
                let client = reqwest::Client::builder()
                    .redirect(nearby)
                    .build()
                    .map_err(|error| error.to_string())?;
                let request = client
                    .post(&*url)
                    .header("accept", "application/json, text/event-stream")
                    .header("content-type", "application/json");
                let request = headers
                    .iter()
                    .fold(request, |request, (name, value)| request.header(name, value));
                let sent = request
                    .body(message.to_string())
                    .send()
                    .await
                    .and_then(reqwest::Response::error_for_status);
                let (mut response, mut body) =
                    (sent.map_err(|error| error.without_url().to_string())?, Vec::new());
                let session = response
                    .headers()
                    .get("mcp-session-id")
                    .and_then(|session| session.to_str().ok());
                headers.extend(
                    session
                        .filter(|_| message["method"] == "initialize")
                        .map(|session| ("mcp-session-id".to_owned(), session.to_owned())),
                );
                while found.is_none()
                    && body.len() < MAX_BYTES
                    && let Ok(Some(chunk)) = response.chunk().await
                {
                    body.extend(chunk);
                    let text = String::from_utf8_lossy(&body);
                    let mut parts = [&*text]
                        .into_iter()
                        .chain(text.lines().filter_map(|line| line.strip_prefix("data:")));
                    found = parts.find_map(|part| serde_json::from_str(part).ok().filter(is_reply));
                }
                let revision = found
                    .as_ref()
                    .and_then(|reply: &Value| reply["result"]["protocolVersion"].as_str());
                headers.extend(
                    revision
                        .map(|revision| ("mcp-protocol-version".to_owned(), revision.to_owned())),
                );
            }
        }
        match found {
            _ if message.get("id").is_none() => Ok(Value::Null),
            Some(reply) if reply["result"].is_object() => Ok(reply["result"].clone()),
            Some(reply) => Err(format!(
                "it answered {}",
                viva_model::shortened(&reply["error"].to_string(), 200)
            )),
            None => Err(format!("it gave no answer to {}", message["method"])),
        }
    }
}

/// The server's name and tools, as a toolkit's file may give them.
pub async fn list_tools(endpoint: Endpoint) -> Result<Value, SandboxError> {
    let listing = async {
        let mut line = Line::open(endpoint)?;
        let client = json!({"name": "viva", "version": env!("CARGO_PKG_VERSION")});
        let parameters = json!({"protocolVersion": super::REVISIONS[0], "capabilities": {}, "clientInfo": client});
        let server = line
            .send(json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": parameters}))
            .await?;
        line.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"})).await?;
        let (mut tools, mut parameters) = (Vec::new(), json!({}));
        for id in 1..=MAX_PAGES {
            let page = line.send(json!({"jsonrpc": "2.0", "id": id, "method": "tools/list", "params": parameters})).await?;
            tools.extend(page["tools"].as_array().cloned().unwrap_or_default());
            if !page["nextCursor"].is_string() {
                return Ok(
                    json!({"name": server["serverInfo"]["name"], "description": server["instructions"], "tools": tools}),
                );
            }
            parameters = json!({"cursor": page["nextCursor"]});
        }
        Err(format!("its list has over {MAX_PAGES} pages"))
    };
    let listed = tokio::time::timeout(TIMEOUT, listing)
        .await
        .unwrap_or_else(|_| Err(format!("it took over {} s", TIMEOUT.as_secs())));
    listed.map_err(|cause| format!("the MCP server's tools cannot be listed: {cause}. Check its address or command, and any --header").into())
}
