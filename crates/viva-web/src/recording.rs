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

use crate::pages::Parameters;
use crate::site;

#[derive(Clone, Default, Serialize)]
pub struct Stage {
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
pub enum Order {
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
pub type Orders = mpsc::Sender<(Order, oneshot::Sender<Result<(), String>>)>;

struct Studio {
    token: String,
    stage: watch::Receiver<Stage>,
    orders: Orders,
}

/// Serves for ever, to whoever has the token: the page can operate a phone.
pub async fn serve_recording(
    listener: TcpListener,
    token: String,
    stage: watch::Receiver<Stage>,
    orders: Orders,
) -> io::Result<()> {
    let studio = Arc::new(Studio { token, stage, orders });
    let router = Router::new()
        .route(
            "/",
            get(async || site::page(StatusCode::OK, "recording", &json!({"is_recording": true}))),
        )
        .route("/screen", get(screen))
        .route("/orders", post(order))
        .layer(from_fn_with_state(studio.clone(), admit))
        .with_state(studio)
        .route("/recording.js", site::asset(site::SCRIPT, include_str!("../assets/recording.js")));
    site::serve(listener, router, Some(Vec::new())).await
}

async fn admit(
    State(studio): State<Arc<Studio>>,
    Query(parameters): Query<Parameters>,
    request: Request,
    next: Next,
) -> Response {
    match parameters.get("token") == Some(&studio.token) {
        true => next.run(request).await,
        false => (StatusCode::FORBIDDEN, "Open the whole link that `viva phone record` printed.\n")
            .into_response(),
    }
}

async fn screen(State(studio): State<Arc<Studio>>) -> impl IntoResponse {
    ([(header::CONTENT_TYPE, "image/jpeg")], studio.stage.borrow().jpeg.to_vec())
}

async fn order(State(studio): State<Arc<Studio>>, Json(order): Json<Order>) -> impl IntoResponse {
    let (answer, answered) = oneshot::channel();
    let _ = studio.orders.send((order, answer)).await;
    let problem = answered
        .await
        .unwrap_or_else(|_| {
            Err("The recording has ended. Start another in the terminal.".to_owned())
        })
        .err();
    Json(json!({"problem": problem, "stage": *studio.stage.borrow()}))
}
