//! The servers that the shop's webhooks go to, each with its own fault.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::header::RETRY_AFTER;
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use tokio::time::sleep;

pub(super) const STEADY: &str = "/hooks/orders";
pub(super) const OVERLOADED: &str = "/hooks/inventory";
pub(super) const MOVED: &str = "/hooks/legacy";
pub(super) const LOCKED: &str = "/hooks/billing";

/// Long enough that running jobs can be seen.
const ANSWER_TIME: Duration = Duration::from_millis(700);

/// The idempotency keys of the webhooks that were refused, and have not come again.
type Refused = Arc<Mutex<HashSet<Option<HeaderValue>>>>;

pub(super) fn endpoints() -> Router {
    Router::new()
        .route(STEADY, post(accept))
        .route(OVERLOADED, post(|seen, headers| refuse_once(StatusCode::SERVICE_UNAVAILABLE, seen, headers)))
        .route(MOVED, post(|seen, headers| refuse_once(StatusCode::GONE, seen, headers)))
        .route(LOCKED, post(|seen, headers| refuse_once(StatusCode::FORBIDDEN, seen, headers)))
        .with_state(Refused::default())
}

async fn accept() -> Response {
    sleep(ANSWER_TIME).await;
    StatusCode::NO_CONTENT.into_response()
}

/// Only once, so that a dead webhook succeeds when it is retried.
async fn refuse_once(status: StatusCode, State(refused): State<Refused>, headers: HeaderMap) -> Response {
    let key = headers.get("idempotency-key").cloned();
    let is_first = {
        let mut refused = refused.lock().unwrap_or_else(PoisonError::into_inner);
        !refused.remove(&key) && refused.insert(key)
    };
    match status {
        _ if !is_first => accept().await,
        StatusCode::SERVICE_UNAVAILABLE => (status, [(RETRY_AFTER, "8")]).into_response(),
        _ => status.into_response(),
    }
}
