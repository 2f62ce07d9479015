//! The viewer's routes.

use std::io;
use std::net::TcpListener;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Form, Path, Query, State};
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::{MethodRouter, get, post};
use serde_json::json;

use crate::library::Library;
use crate::pages::{self, Page, Parameters, Problem, Visit};
use crate::{access, site};

/// Serves for ever. `hosts` are the names, besides `localhost` and bare addresses, under which the
/// viewer may be reached. With a token any name will do, and nothing is shown to whoever lacks it.
pub async fn serve(
    listener: TcpListener,
    library: Library,
    hosts: Vec<String>,
    token: Option<&str>,
) -> io::Result<()> {
    let library = Arc::new(library);
    let keeper = library.clone();
    std::thread::Builder::new().spawn(move || keeper.keep_fresh())?;
    let router = Router::new()
        .route("/", page(pages::runs))
        .route("/runs/{run}", page(pages::run))
        .route("/runs/{run}/items", page(pages::items))
        .route("/runs/{run}/items/{item}", page(pages::item))
        .route("/runs/{run}/items/{item}/marks", form(pages::mark))
        .route("/pictures/{name}", get(picture))
        .route("/review", page(pages::review).merge(form(pages::decide)))
        .route("/review.js", site::asset(site::SCRIPT, include_str!("../assets/review.js")))
        .route("/compare", page(pages::compare))
        .fallback(async || {
            explained(Problem::NotFound("There is no page at this address.".to_owned()))
        })
        .with_state(library);
    site::serve(listener, access::protected(router, token, false), token.is_none().then_some(hosts))
        .await
}

async fn visited(
    library: Arc<Library>,
    path: Option<Path<Parameters>>,
    mut parameters: Parameters,
    act: fn(&Visit<'_>) -> Page,
) -> Result<String, Response> {
    parameters.extend(path.into_iter().flat_map(|Path(path)| path));
    let acting = tokio::task::spawn_blocking(move || {
        act(&Visit { store: library.store()?, library: &library, parameters })
    });
    acting.await.unwrap_or_else(|error| Err(Problem::Broken(error.to_string()))).map_err(explained)
}

fn page(draw: fn(&Visit<'_>) -> Page) -> MethodRouter<Arc<Library>> {
    get(async move |State(library), path, Query(parameters)| {
        visited(library, path, parameters, draw).await.map(Html)
    })
}

/// `act` gives the address to go on to.
fn form(act: fn(&Visit<'_>) -> Page) -> MethodRouter<Arc<Library>> {
    post(async move |State(library), path, Form(parameters)| {
        visited(library, path, parameters, act).await.map(|address| Redirect::to(&address))
    })
}

async fn picture(State(library): State<Arc<Library>>, Path(name): Path<String>) -> Response {
    match library.store().ok().and_then(|store| store.album().read(&name)) {
        Some(jpeg) => ([(header::CONTENT_TYPE, "image/jpeg")], jpeg).into_response(),
        None => explained(Problem::NotFound("This store has no such picture.".to_owned())),
    }
}

fn explained(problem: Problem) -> Response {
    let (status, title) = match problem {
        Problem::NotFound(_) => (StatusCode::NOT_FOUND, "Not found"),
        Problem::Broken(_) => (StatusCode::INTERNAL_SERVER_ERROR, "This cannot be shown"),
    };
    site::page(status, "problem", &json!({"title": title, "message": problem.to_string()}))
}
