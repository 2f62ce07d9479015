//! The page on which a person demonstrates a task, by touching a picture of the live screen.

use std::io;
use std::net::TcpListener;
use std::sync::Arc;

use axum::extract::{Query, Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::{mpsc, oneshot, watch};
use viva_files::InvalidInput;

use crate::pages::Parameters;
use crate::site;

#[derive(Clone, Default, Serialize)]
pub struct RecorderView {
    /// Grows whenever the screen changes.
    pub scene: u64,
    pub task: String,
    pub steps: Vec<String>,
    pub listing: String,
    /// Why the recording has ended, if not by choice.
    pub failure: Option<String>,
    /// Looking again is quick enough to be done unasked.
    pub is_live: bool,
    #[serde(skip)]
    pub jpeg: Arc<[u8]>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RecorderCommand {
    /// Its ends are shares of the width and height of that scene's picture.
    Stroke {
        scene: u64,
        ends: [[f64; 2]; 2],
        is_held: bool,
    },
    Call(String),
    Undo,
    Refresh,
    Finish,
}

/// Each order is answered, with why it was not carried out if so.
pub type RecorderCommands =
    mpsc::Sender<(RecorderCommand, oneshot::Sender<Result<(), InvalidInput>>)>;

struct RecordingSession {
    token: String,
    stage: watch::Receiver<RecorderView>,
    orders: RecorderCommands,
}

/// Serves for ever, to whoever has the token: the page can operate a phone.
pub async fn serve_recording(
    listener: TcpListener,
    token: String,
    stage: watch::Receiver<RecorderView>,
    orders: RecorderCommands,
) -> io::Result<()> {
    let session = Arc::new(RecordingSession { token, stage, orders });
    let router = Router::new()
        .route(
            "/",
            get(async || site::page(StatusCode::OK, "recording", &json!({"is_recording": true}))),
        )
        .route("/screen", get(screen))
        .route("/orders", post(order))
        .layer(from_fn_with_state(session.clone(), admit))
        .with_state(session)
        .route("/recording.js", site::asset(site::SCRIPT, include_str!("../assets/recording.js")));
    site::serve(listener, router, Some(Vec::new())).await
}

async fn admit(
    State(session): State<Arc<RecordingSession>>,
    Query(parameters): Query<Parameters>,
    request: Request,
    next: Next,
) -> Response {
    match parameters.get("token") == Some(&session.token) {
        true => next.run(request).await,
        false => (StatusCode::FORBIDDEN, "Open the whole link that `viva phone record` printed.\n")
            .into_response(),
    }
}

async fn screen(State(session): State<Arc<RecordingSession>>) -> impl IntoResponse {
    ([(header::CONTENT_TYPE, "image/jpeg")], session.stage.borrow().jpeg.to_vec())
}

async fn order(
    State(session): State<Arc<RecordingSession>>,
    Json(order): Json<RecorderCommand>,
) -> impl IntoResponse {
    let (answer, answered) = oneshot::channel();
    let _ = session.orders.send((order, answer)).await;
    let problem = answered
        .await
        .unwrap_or_else(|_| Err("The recording has ended. Start another in the terminal.".into()))
        .err();
    Json(
        json!({"problem": problem.map(|problem| problem.to_string()), "stage": *session.stage.borrow()}),
    )
}
