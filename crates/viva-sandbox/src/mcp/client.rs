//! Asks an MCP server for its list of tools. There is no code here that could call one.

use std::collections::HashMap;
use std::error::Error;
use std::process::Stdio;
use std::time::Duration;

use rmcp::model::{ClientConfig, Implementation, PaginatedRequestParams, ProtocolVersion};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{IntoTransport, StreamableHttpClientTransport};
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;
use viva_files::InvalidInput;

use crate::process_group::ProcessGroup;

const TIMEOUT: Duration = Duration::from_secs(60);
const MAX_TOOLS: usize = 10_000;
const MAX_BYTES: u64 = 64 << 20;

pub struct Endpoint {
    /// An address, or a command that serves on its standard input.
    pub target: String,
    pub headers: Vec<(String, String)>,
}

/// The server's name and tools, as a toolkit's file may give them.
pub async fn list_tools(endpoint: Endpoint) -> Result<Value, InvalidInput> {
    let late = |_| Err(format!("it took over {} s", TIMEOUT.as_secs()).into());
    let listed =
        tokio::time::timeout(TIMEOUT, connect_and_list(endpoint)).await.unwrap_or_else(late);
    listed.map_err(|cause| {
        let cause = viva_model::shortened(&viva_model::secrets::known().redacted(&cause.to_string()), 300);
        format!("the MCP server's tools cannot be listed: {cause}. Check its address or command, and any --header").into()
    })
}

async fn connect_and_list(Endpoint { target, headers }: Endpoint) -> Result<Value, Box<dyn Error>> {
    if target.starts_with("http://") || target.starts_with("https://") {
        // An error may quote the address, whose query may hold a key.
        reqwest::Url::parse(&target)?.query().into_iter().for_each(viva_model::secrets::register);
        let mut parsed = HashMap::new();
        for (name, value) in headers {
            value.rsplit(' ').take(1).for_each(viva_model::secrets::register);
            parsed.insert(name.parse()?, value.parse()?);
        }
        // Many servers send `/mcp` on to `/mcp/`. The headers must not leave the host.
        let nearby = reqwest::redirect::Policy::custom(|next| match next.previous() {
            [first] if first.origin() == next.url().origin() => next.follow(),
            _ => next.stop(),
        });
        let client = reqwest::Client::builder().redirect(nearby).build()?;
        let config = StreamableHttpClientTransportConfig::with_uri(target).custom_headers(parsed);
        return list(StreamableHttpClientTransport::with_client(client, config)).await;
    }
    let words = shlex::split(target.trim_start_matches("cmd:")).unwrap_or_default();
    let (program, arguments) =
        words.split_first().ok_or("it is neither an address nor a command")?;
    let mut command = tokio::process::Command::new(program);
    command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped());
    let (mut child, _group) = ProcessGroup::spawn(&mut command)?;
    let (input, output) =
        child.stdin.take().zip(child.stdout.take()).ok_or("it has no standard input")?;
    list((output.take(MAX_BYTES), input)).await
}

async fn list<E: Error + Send + Sync + 'static, A>(
    transport: impl IntoTransport<rmcp::RoleClient, E, A>,
) -> Result<Value, Box<dyn Error>> {
    let about = Implementation::new("viva", env!("CARGO_PKG_VERSION"));
    let lifecycle = ClientLifecycleMode::Auto {
        preferred_versions: vec![ProtocolVersion::LATEST],
        legacy_version: None,
    };
    let client = ClientConfig::new(Default::default(), about)
        .serve_with_lifecycle(transport, lifecycle)
        .await?;
    let (server, mut tools, mut cursor) = (json!(client.peer_info()), Vec::new(), None);
    while tools.len() <= MAX_TOOLS {
        let page =
            client.list_tools(Some(PaginatedRequestParams::default().with_cursor(cursor))).await?;
        tools.extend(page.tools);
        cursor = page.next_cursor;
        if cursor.is_none() {
            return Ok(
                json!({"name": server["serverInfo"]["name"], "description": server["instructions"], "tools": tools}),
            );
        }
    }
    Err(format!("it has over {MAX_TOOLS} tools").into())
}
