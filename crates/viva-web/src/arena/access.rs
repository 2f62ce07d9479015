//! Who may come in, and which visitor they are.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::{ConnectInfo, Form, Query, Request, State};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use serde_json::json;
use viva_arena::{Hall, Visitor};
use viva_files::sha256;
use viva_run::secret;

use super::api::{refusal, refused};
use crate::pages::Parameters;
use crate::site;

const VISITOR_COOKIE: &str = "viva_visitor";

pub(super) struct Door {
    hall: Arc<Hall>,
    /// The token's digest, which is also the cookie that stands for it.
    pass: Option<String>,
}

fn pass_for(token: &str) -> String {
    sha256(format!("viva arena {}", token.trim()).as_bytes())
}

/// Cookies are shared between ports, so each token's has its own name.
fn pass_cookie(pass: &str) -> String {
    format!("viva_pass_{}", &sha256(pass.as_bytes())[..8])
}

fn cookie<'a>(headers: &'a HeaderMap, wanted: &str) -> Option<&'a str> {
    let lines = headers.get_all(header::COOKIE).iter().filter_map(|line| line.to_str().ok());
    let mut pairs =
        lines.flat_map(|line| line.split(';')).filter_map(|pair| pair.trim().split_once('='));
    pairs.find(|&(name, value)| name == wanted && !value.is_empty()).map(|(_, value)| value)
}

fn with_cookie(mut response: Response, name: &str, value: &str) -> Response {
    let line = format!("{name}={value}; Path=/; Max-Age=31536000; HttpOnly; SameSite=Lax");
    response
        .headers_mut()
        .extend(HeaderValue::try_from(line).ok().map(|line| (header::SET_COOKIE, line)));
    response
}

impl Door {
    pub fn new(hall: Arc<Hall>, token: Option<&str>) -> Self {
        Self { hall, pass: token.map(pass_for) }
    }

    /// Digests are compared, so the time taken says nothing of the pass.
    fn takes(&self, offered: &str) -> bool {
        self.pass.as_ref().is_none_or(|pass| sha256(pass.as_bytes()) == sha256(offered.as_bytes()))
    }

    fn is_open_to(&self, headers: &HeaderMap) -> bool {
        let Some(pass) = &self.pass else { return true };
        let bearer = headers
            .get(header::AUTHORIZATION)
            .and_then(|line| line.to_str().ok()?.strip_prefix("Bearer "));
        bearer.is_some_and(|token| self.takes(&pass_for(token)))
            || cookie(headers, &pass_cookie(pass)).is_some_and(|offered| self.takes(offered))
    }

    /// Swaps the token for a cookie, so that it does not stay in the address bar.
    fn try_token(&self, token: &str, to: &str) -> Response {
        match &self.pass {
            None => Redirect::to(to).into_response(),
            Some(pass) if self.takes(&pass_for(token)) => {
                with_cookie(Redirect::to(to).into_response(), &pass_cookie(pass), pass)
            }
            Some(_) => token_form(true),
        }
    }
}

fn token_form(was_wrong: bool) -> Response {
    site::page(
        StatusCode::UNAUTHORIZED,
        "token",
        &json!({"is_arena": true, "was_wrong": was_wrong}),
    )
}

pub(super) async fn enter(State(door): State<Arc<Door>>, Form(form): Form<Parameters>) -> Response {
    door.try_token(form.get("token").map_or("", String::as_str), "/")
}

pub(super) async fn admit(
    State(door): State<Arc<Door>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    Query(parameters): Query<Parameters>,
    mut request: Request,
    next: Next,
) -> Response {
    let path = request.uri().path();
    let is_page = request.method() == Method::GET && !path.starts_with("/api/");
    if let Some(token) = parameters.get("token").filter(|_| is_page) {
        return door.try_token(token, if path == "/leaderboard" { path } else { "/" });
    }
    if !door.is_open_to(request.headers()) {
        let message = "This arena needs its access token. Open the link that you were given.";
        return if is_page {
            token_form(false)
        } else {
            refused(StatusCode::UNAUTHORIZED, message)
        };
    }
    let known = cookie(request.headers(), VISITOR_COOKIE).map(str::to_owned);
    let is_new = known.is_none();
    let Ok(name) = known.map_or_else(secret, Ok) else {
        return refused(
            StatusCode::INTERNAL_SERVER_ERROR,
            "The machine gives no random numbers. Tell whoever runs the arena.",
        );
    };
    let visitor = Visitor::new(&name, peer.ip());
    let mut response = match door.hall.admit(&visitor) {
        Err(cause) if is_page => {
            super::problem(StatusCode::TOO_MANY_REQUESTS, "Too many requests", &cause.to_string())
        }
        Err(cause) => refusal(cause),
        Ok(()) => {
            request.extensions_mut().insert(visitor);
            next.run(request).await
        }
    };
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    if is_new { with_cookie(response, VISITOR_COOKIE, &name) } else { response }
}
