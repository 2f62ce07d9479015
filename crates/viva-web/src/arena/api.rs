//! What the battle page asks of the service. A body must be typed as JSON, which no other site's form
//! can do.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::rejection::JsonRejection;
use axum::extract::{Path, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use serde::Deserialize;
use serde_json::{Value, json};
use viva_arena::{BattleService, BlindView, Ranking, Refusal, Turn, Visitor, Winner};
use viva_report::Findings;
use viva_store::Provenance;

use crate::markdown::{to_html, with_visible_overrides};
use crate::site;

/// Between two lines of a stream, each of which has the whole of the last turn.
const FRAME: Duration = Duration::from_millis(60);
/// A proxy closes a connection that stays silent.
const HEARTBEAT: Duration = Duration::from_secs(15);

type Sent<T> = Result<Json<T>, JsonRejection>;

#[derive(Deserialize)]
pub(super) struct Prompt {
    #[serde(default)]
    prompt: String,
}

#[derive(Deserialize)]
pub(super) struct Ballot {
    vote: Winner,
}

pub(super) fn refused(status: StatusCode, message: &str) -> Response {
    (status, Json(json!({"error": message}))).into_response()
}

pub(super) fn refusal(cause: Refusal) -> Response {
    let status = match cause {
        Refusal::EmptyPrompt => StatusCode::BAD_REQUEST,
        Refusal::LongPrompt(_) => StatusCode::PAYLOAD_TOO_LARGE,
        Refusal::TooFast(_) => StatusCode::TOO_MANY_REQUESTS,
        Refusal::Crowded | Refusal::Spent | Refusal::Unstored => StatusCode::SERVICE_UNAVAILABLE,
        Refusal::NoSuchBattle => StatusCode::NOT_FOUND,
        Refusal::Exhausted
        | Refusal::Answering
        | Refusal::Voted
        | Refusal::Failed
        | Refusal::NoMoreTurns => StatusCode::CONFLICT,
    };
    let mut response = refused(status, &cause.to_string());
    if let Refusal::TooFast(seconds) = cause {
        response.headers_mut().insert(header::RETRY_AFTER, seconds.into());
    }
    response
}

fn answered(outcome: Result<impl IntoResponse, Refusal>) -> Response {
    outcome.map_or_else(refusal, IntoResponse::into_response)
}

fn unreadable(service: &BattleService, rejection: &JsonRejection) -> Response {
    match rejection.status() {
        StatusCode::PAYLOAD_TOO_LARGE => refusal(Refusal::LongPrompt(service.rules.max_prompt)),
        status => refused(status, &rejection.body_text()),
    }
}

pub(super) async fn begin(
    State(service): State<Arc<BattleService>>,
    Extension(visitor): Extension<Visitor>,
    sent: Sent<Prompt>,
) -> Response {
    match sent {
        Ok(Json(Prompt { prompt })) => {
            answered(service.begin(&visitor, &prompt).map(|id| Json(json!({"battle": id}))))
        }
        Err(rejection) => unreadable(&service, &rejection),
    }
}

pub(super) async fn ask(
    State(service): State<Arc<BattleService>>,
    Extension(visitor): Extension<Visitor>,
    Path(id): Path<String>,
    sent: Sent<Prompt>,
) -> Response {
    match sent {
        Ok(Json(Prompt { prompt })) => {
            answered(service.ask(&visitor, &id, &prompt).map(|()| Json(json!({"battle": id}))))
        }
        Err(rejection) => unreadable(&service, &rejection),
    }
}

pub(super) async fn vote(
    State(service): State<Arc<BattleService>>,
    Extension(visitor): Extension<Visitor>,
    Path(id): Path<String>,
    sent: Sent<Ballot>,
) -> Response {
    match sent {
        Ok(Json(Ballot { vote })) => answered(service.vote(&visitor, &id, vote).await.map(Json)),
        Err(rejection) => unreadable(&service, &rejection),
    }
}

pub(super) async fn image(
    State(service): State<Arc<BattleService>>,
    Extension(visitor): Extension<Visitor>,
    Path((id, number)): Path<(String, usize)>,
) -> Response {
    answered(
        service
            .image(&visitor, &id, number)
            .await
            .map(|png| ([(header::CONTENT_TYPE, "image/png")], png)),
    )
}

/// JSON lines, until the battle waits for the voter. The first has every turn.
pub(super) async fn watch(
    State(service): State<Arc<BattleService>>,
    Extension(visitor): Extension<Visitor>,
    Path(id): Path<String>,
) -> Response {
    let lines = |views| {
        futures::stream::unfold(
            Some((views, None)),
            move |state: Option<(tokio::sync::watch::Receiver<BlindView>, _)>| async move {
                let (mut views, sent) = state?;
                if sent.is_some() {
                    tokio::time::sleep(FRAME).await;
                    tokio::time::timeout(HEARTBEAT, views.changed())
                        .await
                        .unwrap_or(Ok(()))
                        .ok()?;
                }
                let view = views.borrow_and_update().clone();
                let line = format!("{}\n", described(&view, sent.unwrap_or(0)));
                let next = (!view.phase.is_settled())
                    .then(|| (views, Some(view.turns.len().saturating_sub(1))));
                Some((Ok::<_, Infallible>(line), next))
            },
        )
    };
    let headers = [("content-type", "application/x-ndjson"), ("x-accel-buffering", "no")];
    answered(service.watch(&visitor, &id).map(|views| (headers, Body::from_stream(lines(views)))))
}

fn described(view: &BlindView, from: usize) -> Value {
    let turn = |Turn { prompt, answers }: &Turn| {
        let answers = answers.each_ref().map(|answer| json!({"html": to_html(&answer.text), "text": with_visible_overrides(&answer.text), "images": answer.images, "progress": answer.progress}));
        json!({"prompt": prompt, "answers": answers})
    };
    let mut line = json!(view.phase);
    (line["from"], line["can_continue"]) = (json!(from), json!(view.can_continue));
    line["background"] = json!(view.background);
    line["turns"] = view.turns.iter().skip(from).map(turn).collect();
    line
}

pub(super) async fn leaderboard(State(service): State<Arc<BattleService>>) -> Response {
    match super::ranking(service).await {
        Ok(ranking) => Json(Findings::new(
            "arena",
            ranking.counts(0),
            ranking.summary(),
            Provenance::default(),
        ))
        .into_response(),
        Err(cause) => refused(StatusCode::INTERNAL_SERVER_ERROR, &cause),
    }
}

pub(super) fn problem(status: StatusCode, title: &str, message: &str) -> Response {
    site::page(status, "problem", &json!({"is_arena": true, "title": title, "message": message}))
}

pub(super) async fn ranking(service: Arc<BattleService>) -> Result<Arc<Ranking>, String> {
    let ranking = tokio::task::spawn_blocking(move || service.ranking()).await;
    ranking.map_err(|error| error.to_string())?.map_err(|error| error.to_string())
}
