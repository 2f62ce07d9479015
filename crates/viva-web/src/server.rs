//! The viewer's routes.

use std::io;
use std::net::TcpListener;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{MethodRouter, get};
use serde_json::json;

use crate::library::Library;
use crate::pages::{self, Page, Parameters, Problem, Visit};
use crate::site;

/// Serves for ever. `hosts` are the names, besides `localhost` and bare addresses, under which the
/// viewer may be reached.
pub async fn serve(listener: TcpListener, library: Library, hosts: Vec<String>) -> io::Result<()> {
    let library = Arc::new(library);
    let keeper = library.clone();
    std::thread::Builder::new().spawn(move || keeper.keep_fresh())?;
    let router = Router::new()
        .route("/", page(pages::runs))
        .route("/runs/{run}", page(pages::run))
        .route("/runs/{run}/items", page(pages::items))
        .route("/runs/{run}/items/{item}", page(pages::item))
        .route("/compare", page(pages::compare))
        .fallback(async || {
            explained(Problem::NotFound("There is no page at this address.".to_owned()))
        })
        .with_state(library);
    site::serve(listener, router, Some(hosts)).await
}

fn page(draw: fn(&Visit<'_>) -> Page) -> MethodRouter<Arc<Library>> {
    get(
        async move |State(library): State<Arc<Library>>,
                    path: Option<Path<Parameters>>,
                    Query(mut parameters): Query<Parameters>| {
            parameters.extend(path.into_iter().flat_map(|Path(path)| path));
            let drawing = tokio::task::spawn_blocking(move || {
                draw(&Visit { store: library.store()?, library: &library, parameters })
            });
            match drawing.await.unwrap_or_else(|error| Err(Problem::Broken(error.to_string()))) {
                Ok(page) => Html(page).into_response(),
                Err(problem) => explained(problem),
            }
        },
    )
}

fn explained(problem: Problem) -> Response {
    let (status, title) = match problem {
        Problem::NotFound(_) => (StatusCode::NOT_FOUND, "Not found"),
        Problem::Broken(_) => (StatusCode::INTERNAL_SERVER_ERROR, "This cannot be shown"),
    };
    site::page(status, "problem", &json!({"title": title, "message": problem.to_string()}))
}
