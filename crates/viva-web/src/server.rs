//! Routes, and the headers that keep other sites and stored text from using the viewer.

use std::io;
use std::net::{IpAddr, TcpListener};
use std::sync::Arc;

use axum::Router;
use axum::extract::{Path, Query, Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{MethodRouter, get};
use serde_json::json;

use crate::library::Library;
use crate::pages::{self, Page, Parameters, Problem, Visit};
use crate::templates::{STYLE, render};

const HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; \
         connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "no-referrer"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-cache"),
];

/// Serves for ever. `hosts` are the names, besides `localhost` and bare addresses, under which the
/// viewer may be reached.
pub async fn serve(listener: TcpListener, library: Library, hosts: Vec<String>) -> io::Result<()> {
    let library = Arc::new(library);
    let keeper = library.clone();
    std::thread::Builder::new().spawn(move || keeper.keep_fresh())?;
    let asset = |kind: &'static str, content: &'static str| {
        get(async move || ([(header::CONTENT_TYPE, kind)], content))
    };
    let router = Router::new()
        .route("/", page(pages::runs))
        .route("/runs/{run}", page(pages::run))
        .route("/runs/{run}/items", page(pages::items))
        .route("/runs/{run}/items/{item}", page(pages::item))
        .route("/compare", page(pages::compare))
        .route("/viva.css", asset("text/css; charset=utf-8", STYLE))
        .route(
            "/viva.js",
            asset("text/javascript; charset=utf-8", include_str!("../assets/viva.js")),
        )
        .route("/icon.svg", asset("image/svg+xml", include_str!("../assets/icon.svg")))
        .fallback(async || {
            explained(Problem::NotFound("There is no page at this address.".to_owned()))
        })
        .layer(from_fn_with_state(Arc::new(hosts), guard))
        .with_state(library);
    listener.set_nonblocking(true)?;
    axum::serve(tokio::net::TcpListener::from_std(listener)?, router).await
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
    match render("problem", &json!({"title": title, "message": problem.to_string()})) {
        Ok(page) => (status, Html(page)).into_response(),
        Err(cause) => (status, cause).into_response(),
    }
}

/// Another site can point its own name at this address. It cannot forge the Host header.
async fn guard(State(hosts): State<Arc<Vec<String>>>, request: Request, next: Next) -> Response {
    let host =
        request.headers().get(header::HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
    let with_port =
        host.rsplit_once(':').filter(|(_, port)| port.bytes().all(|byte| byte.is_ascii_digit()));
    let name = with_port.map_or(host, |(name, _)| name).trim_matches(['[', ']']);
    let is_ours = name.parse::<IpAddr>().is_ok()
        || hosts
            .iter()
            .map(String::as_str)
            .chain(["localhost"])
            .any(|known| known.eq_ignore_ascii_case(name));
    let mut response = if is_ours {
        next.run(request).await
    } else {
        (
            StatusCode::FORBIDDEN,
            "Viva is not served under this name. Start it with --allow-host NAME\n",
        )
            .into_response()
    };
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
