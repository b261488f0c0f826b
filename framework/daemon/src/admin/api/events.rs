//! `/events`

use axum::extract::{Query, State};
use axum::http::HeaderMap;
use axum::response::Response;
use axum::response::sse::Event as Frame;
use serde::Deserialize;
use windlass::Event;

use crate::admin::problem::Problem;
use crate::admin::{App, events};

/// The query is read as pairs, so that it can name several queues.
#[derive(Deserialize)]
#[serde(rename_all = "lowercase", field_identifier)]
pub(super) enum Filter {
    Queue,
}

pub(super) async fn follow(
    State(app): State<App>,
    headers: HeaderMap,
    Query(filters): Query<Vec<(Filter, String)>>,
) -> Result<Response, Problem> {
    let queues: Vec<_> = filters.into_iter().map(|(Filter::Queue, queue)| queue).collect();
    events::follow(&app, &queues, headers.contains_key("last-event-id"), frame).await
}

fn frame(event: Option<Event>) -> Frame {
    // A browser drops a frame that has no data.
    let missed = || Frame::default().event("missed").data("{}");
    event.and_then(|event| Frame::default().json_data(event).ok()).unwrap_or_else(missed)
}
