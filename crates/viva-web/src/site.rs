//! What the viewer and the arena share: assets, and the headers that keep other sites and stored
//! text from using them.

use std::io;
use std::net::{IpAddr, SocketAddr, TcpListener};
use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{MethodRouter, get};
use serde_json::Value;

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
pub(crate) const SCRIPT: &str = "text/javascript; charset=utf-8";

pub(crate) fn asset<S: Clone + Send + Sync + 'static>(
    kind: &'static str,
    content: &'static str,
) -> MethodRouter<S> {
    get(async move || ([(header::CONTENT_TYPE, kind)], content))
}

pub(crate) fn page(status: StatusCode, template: &str, context: &Value) -> Response {
    match render(template, context) {
        Ok(page) => (status, Html(page)).into_response(),
        Err(cause) => (StatusCode::INTERNAL_SERVER_ERROR, cause).into_response(),
    }
}

/// Serves for ever. `hosts` are the names, besides `localhost` and bare addresses, under which the
/// site may be reached; `None` allows any, for a site that has a token.
pub(crate) async fn serve(
    listener: TcpListener,
    router: Router,
    hosts: Option<Vec<String>>,
) -> io::Result<()> {
    let router = router
        .route("/viva.css", asset("text/css; charset=utf-8", STYLE))
        .route("/viva.js", asset(SCRIPT, include_str!("../assets/viva.js")))
        .route("/icon.svg", asset("image/svg+xml", include_str!("../assets/icon.svg")))
        .layer(from_fn_with_state(Arc::new(hosts), guard));
    listener.set_nonblocking(true)?;
    let service = router.into_make_service_with_connect_info::<SocketAddr>();
    axum::serve(tokio::net::TcpListener::from_std(listener)?, service).await
}

/// Another site can point its own name at this address. It cannot forge the Host header.
async fn guard(
    State(hosts): State<Arc<Option<Vec<String>>>>,
    request: Request,
    next: Next,
) -> Response {
    let host =
        request.headers().get(header::HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
    let with_port =
        host.rsplit_once(':').filter(|(_, port)| port.bytes().all(|byte| byte.is_ascii_digit()));
    let name = with_port.map_or(host, |(name, _)| name).trim_matches(['[', ']']);
    let is_named = |hosts: &Vec<String>| {
        hosts
            .iter()
            .map(String::as_str)
            .chain(["localhost"])
            .any(|known| known.eq_ignore_ascii_case(name))
    };
    let is_ours = name.parse::<IpAddr>().is_ok() || (*hosts).as_ref().is_none_or(is_named);
    let mut response = if is_ours {
        next.run(request).await
    } else {
        let remedy = "Viva is not served under this name. Start the viewer with --allow-host NAME, or the arena with --token\n";
        (StatusCode::FORBIDDEN, remedy).into_response()
    };
    for (name, value) in HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}
