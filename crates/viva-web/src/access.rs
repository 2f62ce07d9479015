//! The access token that a server asks for off loopback, and the cookie that stands for it.

use std::sync::Arc;

use axum::extract::{Form, Query, Request, State};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, Uri, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::post;
use axum::{Json, Router};
use serde_json::json;
use viva_files::sha256;

use crate::pages::Parameters;
use crate::site;

struct TokenCheck {
    /// The token's digest, which is also the cookie's value.
    index: String,
    is_arena: bool,
}

/// With a token, none of the router's routes answers whoever lacks it.
pub(crate) fn protected(router: Router, token: Option<&str>, is_arena: bool) -> Router {
    let Some(token) = token else { return router };
    let check = Arc::new(TokenCheck { index: digest_of(token), is_arena });
    router
        .layer(from_fn_with_state(check.clone(), authorize))
        .route("/enter", post(log_in).with_state(check))
}

fn digest_of(token: &str) -> String {
    sha256(format!("viva arena {}", token.trim()).as_bytes())
}

pub(crate) fn cookie<'a>(headers: &'a HeaderMap, wanted: &str) -> Option<&'a str> {
    let lines = headers.get_all(header::COOKIE).iter().filter_map(|line| line.to_str().ok());
    let mut pairs =
        lines.flat_map(|line| line.split(';')).filter_map(|pair| pair.trim().split_once('='));
    pairs.find(|&(name, value)| name == wanted && !value.is_empty()).map(|(_, value)| value)
}

pub(crate) fn with_cookie(mut response: Response, name: &str, value: &str) -> Response {
    let line = format!("{name}={value}; Path=/; Max-Age=31536000; HttpOnly; SameSite=Lax");
    response
        .headers_mut()
        .extend(HeaderValue::try_from(line).ok().map(|line| (header::SET_COOKIE, line)));
    response
}

impl TokenCheck {
    /// Cookies are shared between ports, so each token's has its own name.
    fn cookie_name(&self) -> String {
        format!("viva_pass_{}", &sha256(self.index.as_bytes())[..8])
    }

    /// Digests are compared, so the time taken says nothing of the cookie.
    fn accepts(&self, offered: &str) -> bool {
        sha256(self.index.as_bytes()) == sha256(offered.as_bytes())
    }

    fn is_authorized(&self, headers: &HeaderMap) -> bool {
        let bearer = headers
            .get(header::AUTHORIZATION)
            .and_then(|line| line.to_str().ok()?.strip_prefix("Bearer "));
        bearer.is_some_and(|token| self.accepts(&digest_of(token)))
            || cookie(headers, &self.cookie_name()).is_some_and(|offered| self.accepts(offered))
    }

    /// Swaps the token for a cookie, so that it does not stay in the address bar.
    fn try_token(&self, token: &str, to: &str) -> Response {
        let is_own_page = to.starts_with('/')
            && !to.starts_with("//")
            && to.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
        let to = if is_own_page { to } else { "/" };
        match self.accepts(&digest_of(token)) {
            true => with_cookie(Redirect::to(to).into_response(), &self.cookie_name(), &self.index),
            false => self.form(to, true),
        }
    }

    fn form(&self, to: &str, was_wrong: bool) -> Response {
        let context = json!({"is_arena": self.is_arena, "to": to, "was_wrong": was_wrong});
        site::page(StatusCode::UNAUTHORIZED, "token", &context)
    }
}

fn without_token(address: &Uri) -> String {
    let pairs = address.query().into_iter().flat_map(|query| query.split('&'));
    match Vec::from_iter(pairs.filter(|pair| !pair.starts_with("token="))).join("&") {
        query if query.is_empty() => address.path().to_owned(),
        query => format!("{}?{query}", address.path()),
    }
}

async fn log_in(State(check): State<Arc<TokenCheck>>, Form(form): Form<Parameters>) -> Response {
    let [token, to] = ["token", "to"].map(|name| form.get(name).map_or("", String::as_str));
    check.try_token(token, to)
}

/// Whether a person asks for it, and not a page's script.
pub(crate) fn is_page(request: &Request) -> bool {
    request.method() == Method::GET && !request.uri().path().starts_with("/api/")
}

async fn authorize(
    State(check): State<Arc<TokenCheck>>,
    Query(parameters): Query<Parameters>,
    request: Request,
    next: Next,
) -> Response {
    match parameters.get("token").filter(|_| is_page(&request)) {
        Some(token) => check.try_token(token, &without_token(request.uri())),
        None if check.is_authorized(request.headers()) => next.run(request).await,
        None if is_page(&request) => check.form(&without_token(request.uri()), false),
        None => {
            let error = "This server needs its access token. Open the link that you were given.";
            (StatusCode::UNAUTHORIZED, Json(json!({"error": error}))).into_response()
        }
    }
}
