//! Messages from standard input or from HTTP on loopback, each with a way to reply.

use std::io;
use std::net::{Ipv4Addr, TcpListener};

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;
use viva_run::secret;

const SESSION: &str = "mcp-session-id";
const MAX_MESSAGE_BYTES: u64 = 2 << 20;
const PARSE_ERROR: i32 = -32700;

pub(crate) struct Envelope {
    pub session: String,
    pub message: Value,
    pub reply: oneshot::Sender<Option<Value>>,
}

/// Dropping it stops the listening.
pub struct Transport {
    envelopes: mpsc::Receiver<Envelope>,
    tasks: JoinSet<()>,
}

async fn pass(sender: &mpsc::Sender<Envelope>, session: &str, message: Value) -> Option<Value> {
    let (reply, replied) = oneshot::channel();
    sender.send(Envelope { session: session.to_owned(), message, reply }).await.ok()?;
    replied.await.ok()?
}

impl Transport {
    /// One session, a message at a time.
    pub fn stdio() -> Self {
        let ((sender, envelopes), mut tasks) = (mpsc::channel(1), JoinSet::new());
        tasks.spawn(async move {
            let (mut input, mut output, mut line) =
                (BufReader::new(tokio::io::stdin()), tokio::io::stdout(), Vec::new());
            while (&mut input)
                .take(MAX_MESSAGE_BYTES)
                .read_until(b'\n', &mut line)
                .await
                .is_ok_and(|read| read > 0)
            {
                let reply = match serde_json::from_slice(&line) {
                    Ok(message) => pass(&sender, "", message).await,
                    Err(_) if line.trim_ascii().is_empty() => None,
                    Err(_) => Some(super::error(&Value::Null, PARSE_ERROR, "Parse error")),
                };
                line.clear();
                if let Some(reply) = reply {
                    let _ = output.write_all(format!("{reply}\n").as_bytes()).await;
                    let _ = output.flush().await;
                }
            }
        });
        Self { envelopes, tasks }
    }

    /// Returns its address too. A private one has a path that nobody can guess.
    pub fn http(port: u16, is_private: bool) -> io::Result<(String, Self)> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        listener.set_nonblocking(true)?;
        let path = if is_private { format!("/{}/mcp", secret()?) } else { "/mcp".to_owned() };
        let (url, listener) = (
            format!("http://{}{path}", listener.local_addr()?),
            tokio::net::TcpListener::from_std(listener)?,
        );
        let ((sender, envelopes), mut tasks) = (mpsc::channel(64), JoinSet::new());
        let router = Router::new()
            .route(&path, post(exchange).delete(async || StatusCode::OK))
            .with_state(sender);
        tasks.spawn(async move { drop(axum::serve(listener, router).await) });
        Ok((url, Self { envelopes, tasks }))
    }

    pub(crate) async fn next(&mut self) -> Option<Envelope> {
        self.envelopes.recv().await
    }

    /// Waits for the last reply to be written.
    pub(crate) async fn close(mut self) {
        self.tasks.join_next().await;
    }
}

/// A page in a browser must not be able to spend the user's money, and only a page sends an origin
/// or a host that is not this machine.
fn is_local(headers: &HeaderMap) -> bool {
    [header::HOST, header::ORIGIN].iter().filter_map(|name| headers.get(name)).all(|value| {
        let address = value.to_str().unwrap_or_default().trim_start_matches("http://");
        ["127.0.0.1", "localhost"].contains(&address.split(':').next().unwrap_or_default())
    })
}

async fn exchange(
    State(sender): State<mpsc::Sender<Envelope>>,
    headers: HeaderMap,
    Json(message): Json<Value>,
) -> Response {
    if !is_local(&headers) {
        return (StatusCode::FORBIDDEN, "This server answers only to localhost\n").into_response();
    }
    let is_new = message["method"] == "initialize";
    let known = headers.get(SESSION).and_then(|session| session.to_str().ok()).unwrap_or_default();
    let Ok(session) = (if is_new { secret() } else { Ok(known.to_owned()) }) else {
        return StatusCode::INTERNAL_SERVER_ERROR.into_response();
    };
    match pass(&sender, &session, message).await {
        Some(reply) if is_new => ([(SESSION, session)], Json(reply)).into_response(),
        Some(reply) => Json(reply).into_response(),
        None => StatusCode::ACCEPTED.into_response(),
    }
}
