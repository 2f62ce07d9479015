//! The arena's pages. They share no route with the viewer, so a voter can reach no run.

mod api;
mod visitors;

use std::io;
use std::net::TcpListener;
use std::sync::Arc;

use axum::Router;
use axum::extract::{DefaultBodyLimit, Query, State};
use axum::http::StatusCode;
use axum::middleware::from_fn_with_state;
use axum::response::Response;
use axum::routing::{get, post};
use serde_json::json;
use viva_arena::BattleService;

use self::api::{problem, ranking};
use crate::pages::Parameters;
use crate::{access, leaderboard, site};

/// The most that JSON takes to write one character.
const ESCAPED_BYTES: usize = 12;

/// Serves for ever. With a token, nothing is shown to whoever lacks it.
pub async fn serve_arena(
    listener: TcpListener,
    service: BattleService,
    token: Option<&str>,
) -> io::Result<()> {
    let service = Arc::new(service);

    let router = Router::new()
        .route("/", get(battle))
        .route("/leaderboard", get(board))
        .route("/api/leaderboard", get(api::leaderboard))
        .route("/api/battles", post(api::begin))
        .route("/api/battles/{id}", get(api::watch))
        .route("/api/battles/{id}/turns", post(api::ask))
        .route("/api/battles/{id}/vote", post(api::vote))
        .route("/api/battles/{id}/images/{number}", get(api::image))
        .fallback(async || {
            problem(StatusCode::NOT_FOUND, "Not found", "There is no page at this address.")
        })
        .layer(DefaultBodyLimit::max(ESCAPED_BYTES * service.rules.max_prompt + 1024))
        .layer(from_fn_with_state(service.clone(), visitors::admit))
        .with_state(service)
        .route("/arena.js", site::asset(site::SCRIPT, include_str!("../../assets/arena.js")));
    site::serve(listener, access::protected(router, token, true), token.is_none().then(Vec::new))
        .await
}

async fn battle(State(service): State<Arc<BattleService>>) -> Response {
    let context =
        json!({"is_arena": true, "section": "battle", "is_recorded": service.is_recorded()});
    site::page(StatusCode::OK, "battle", &context)
}

async fn board(
    State(service): State<Arc<BattleService>>,
    Query(parameters): Query<Parameters>,
) -> Response {
    let wanted = parameters.get("group").map_or("", String::as_str);
    match ranking(service)
        .await
        .map(|ranking| leaderboard::context(&ranking, "/leaderboard", wanted))
    {
        Ok(Some(board)) => {
            let context = json!({"is_arena": true, "section": "leaderboard", "is_live": true, "board": board});
            site::page(StatusCode::OK, "leaderboard", &context)
        }
        Ok(None) => problem(StatusCode::NOT_FOUND, "Not found", "No vote is in that group."),
        Err(cause) => problem(StatusCode::INTERNAL_SERVER_ERROR, "This cannot be shown", &cause),
    }
}
