//! Which visitor a request comes from, and whether they ask too often.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::{ConnectInfo, Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;
use viva_arena::{BattleService, Visitor};
use viva_run::secret;

use super::api::{refusal, refused};
use crate::access::{cookie, is_page, with_cookie};

const VISITOR_COOKIE: &str = "viva_visitor";

pub(super) async fn admit(
    State(service): State<Arc<BattleService>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    mut request: Request,
    next: Next,
) -> Response {
    let known = cookie(request.headers(), VISITOR_COOKIE).map(str::to_owned);
    let is_new = known.is_none();
    let Ok(name) = known.map_or_else(secret, Ok) else {
        return refused(
            StatusCode::INTERNAL_SERVER_ERROR,
            "The machine gives no random numbers. Tell whoever runs the arena.",
        );
    };
    let visitor = Visitor::new(&name, peer.ip());
    let mut response = match service.admit(&visitor) {
        Err(cause) if is_page(&request) => {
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
