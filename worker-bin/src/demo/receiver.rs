//! The HTTP server that the demo's webhooks go to, and its record of them.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::Router;
use axum::extract::State;
use axum::http::header::RETRY_AFTER;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::JoinSet;

pub(super) const WORKING: &str = "/working";
pub(super) const BUSY_ONCE: &str = "/busy-once";
pub(super) const GONE: &str = "/gone";

pub(super) struct Receiver {
    url: String,
    shared: Arc<Shared>,
    _server: JoinSet<std::io::Result<()>>,
}

struct Shared {
    record: Mutex<Record>,
    /// Each request that waits for its answer is one subscriber.
    answering: watch::Sender<bool>,
}

/// By idempotency key, which is the job id.
#[derive(Default)]
struct Record {
    refused: HashSet<String>,
    arrivals: HashMap<String, usize>,
    delivered: HashMap<String, String>,
}

impl Receiver {
    pub(super) async fn start() -> std::io::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}", listener.local_addr()?);
        let shared = Arc::new(Shared { record: Mutex::default(), answering: watch::Sender::new(true) });
        let routes = Router::new()
            .route(WORKING, post(accept))
            .route(BUSY_ONCE, post(refuse_once))
            .route(GONE, post(StatusCode::GONE))
            .with_state(shared.clone());
        let mut server = JoinSet::new();
        server.spawn(axum::serve(listener, routes).into_future());
        Ok(Self { url, shared, _server: server })
    }

    pub(super) fn url(&self) -> &str {
        &self.url
    }

    pub(super) fn stop_answering(&self) {
        self.shared.answering.send_replace(false);
    }

    pub(super) fn resume_answering(&self) {
        self.shared.answering.send_replace(true);
    }

    /// How many requests wait for an answer on a connection that is still open.
    pub(super) fn unanswered(&self) -> usize {
        self.shared.answering.receiver_count()
    }

    /// The body of each webhook that was answered with success.
    pub(super) fn delivered(&self) -> HashMap<String, String> {
        self.shared.record().delivered.clone()
    }

    /// How many webhooks arrived again although they had not been refused.
    pub(super) fn repeated(&self) -> usize {
        self.shared.record().arrivals.values().filter(|&&arrivals| arrivals > 1).count()
    }

    pub(super) fn delivered_after_refusal(&self) -> usize {
        let record = self.shared.record();
        record.refused.iter().filter(|&key| record.delivered.contains_key(key)).count()
    }
}

impl Shared {
    fn record(&self) -> MutexGuard<'_, Record> {
        self.record.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

async fn accept(State(shared): State<Arc<Shared>>, headers: HeaderMap, body: String) -> Response {
    let key = idempotency_key(&headers);
    *shared.record().arrivals.entry(key.clone()).or_default() += 1;
    // A closed connection drops this future here. So a killed worker's webhook counts only once it is resent.
    let _ = shared.answering.subscribe().wait_for(|&answering| answering).await;
    shared.record().delivered.insert(key, body);
    StatusCode::NO_CONTENT.into_response()
}

async fn refuse_once(shared: State<Arc<Shared>>, headers: HeaderMap, body: String) -> Response {
    if shared.record().refused.insert(idempotency_key(&headers)) {
        return (StatusCode::SERVICE_UNAVAILABLE, [(RETRY_AFTER, "1")]).into_response();
    }
    accept(shared, headers, body).await
}

fn idempotency_key(headers: &HeaderMap) -> String {
    headers.get("idempotency-key").and_then(|key| key.to_str().ok()).unwrap_or_default().into()
}
