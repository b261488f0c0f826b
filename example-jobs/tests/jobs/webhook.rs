use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use axum::http::{HeaderMap, StatusCode};
use axum::response::AppendHeaders;
use example_jobs::{DeliverWebhookJob, Webhooks, deliver_webhook};
use serde_json::json;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use windlass::Job;

use crate::rig::{AT_ONCE, Rig};

const HOUR: Duration = Duration::from_secs(3600);

/// An HTTP server on loopback that keeps what it is sent.
struct Receiver {
    url: String,
    requests: Arc<Mutex<Vec<(HeaderMap, String)>>>,
    _task: JoinSet<()>,
}

impl Receiver {
    /// Answers the first request with `status` and `header`, and all others with 200.
    async fn start(status: u16, header: Option<(&'static str, String)>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://ada:hunter2@{}/hook", listener.local_addr().unwrap());
        let requests = Arc::<Mutex<Vec<_>>>::default();
        let (log, mut task) = (requests.clone(), JoinSet::new());
        let answer = move |headers: HeaderMap, body: String| async move {
            let mut log = log.lock().unwrap();
            let status = if log.is_empty() { status } else { 200 };
            log.push((headers, body));
            (StatusCode::from_u16(status).unwrap(), AppendHeaders(header))
        };
        task.spawn(async { axum::serve(listener, axum::routing::post(answer)).await.unwrap() });
        Self { url, requests, _task: task }
    }

    fn job(&self) -> Job<()> {
        deliver_webhook(self.url.clone(), json!({"paid": 42})).backoff(AT_ONCE)
    }

    fn keys(&self) -> Vec<String> {
        let requests = self.requests.lock().unwrap();
        requests.iter().map(|(headers, _)| headers["idempotency-key"].to_str().unwrap().into()).collect()
    }
}

async fn rig() -> Rig {
    let webhooks = Webhooks::direct().unwrap();
    Rig::start("webhooks", |worker| worker.state(webhooks).handler::<DeliverWebhookJob>()).await
}

#[tokio::test]
async fn the_event_is_posted_as_json_with_the_credentials_of_the_url() {
    let receiver = Receiver::start(204, None).await;
    rig().await.run(receiver.job()).await;

    let [(headers, body)] = &receiver.requests.lock().unwrap()[..] else { panic!("not one request") };
    assert_eq!(body, r#"{"paid":42}"#);
    assert_eq!(headers["content-type"], "application/json");
    assert_eq!(headers["authorization"], "Basic YWRhOmh1bnRlcjI=");
}

#[tokio::test]
async fn a_passing_failure_is_retried_with_the_same_idempotency_key() {
    let rig = rig().await;
    for status in [408, 429, 500, 503] {
        let receiver = Receiver::start(status, None).await;
        let id = rig.run(receiver.job()).await;
        assert_eq!(receiver.keys(), vec![id.to_string(); 2], "{status}");
    }
}

#[tokio::test]
async fn retry_after_replaces_the_backoff() {
    for retry_after in [HOUR.as_secs().to_string(), httpdate::fmt_http_date(SystemTime::now() + HOUR)] {
        let (rig, receiver) = (rig().await, Receiver::start(429, Some(("retry-after", retry_after))).await);
        let id = rig.enqueue(receiver.job()).await;

        let due = rig.awaiting_retry(&id).await.due_at.unwrap();
        let wait = due.duration_since(SystemTime::now()).unwrap();
        assert!(wait.abs_diff(HOUR) < HOUR / 10, "{wait:?}");

        rig.server.advance_clock("webhooks", HOUR);
        assert_eq!(rig.drained().await.totals.done, 1);
        assert_eq!(receiver.keys().len(), 2);
    }
}

#[tokio::test]
async fn a_refusal_or_a_redirect_is_not_retried() {
    let rig = rig().await;
    for status in [302, 400, 401, 404, 410] {
        let receiver = Receiver::start(status, Some(("location", "/moved".into()))).await;
        let error = rig.permanent_error(receiver.job()).await;
        assert!(error.contains(&status.to_string()) && !error.contains("hunter2"), "{error}");
    }
}

#[tokio::test]
async fn a_bad_url_is_not_retried_and_keeps_its_password() {
    let rig = rig().await;
    for url in ["", "ada:hunter2@example.com", "ftp://ada:hunter2@example.com", "http://ada:hunter2@[/"] {
        let error = rig.permanent_error(deliver_webhook(url.into(), json!({}))).await;
        assert!(error.contains("URL is not valid") && !error.contains("hunter2"), "{error}");
    }
}

#[tokio::test]
async fn a_broken_connection_is_retried_and_keeps_the_secrets_of_the_url() {
    let (rig, listener) = (rig().await, TcpListener::bind("127.0.0.1:0").await.unwrap());
    let url = format!("http://ada:hunter2@{}/?token=hunter2", listener.local_addr().unwrap());
    let id = rig.enqueue(deliver_webhook(url, json!({})).backoff(HOUR)).await;
    drop(windlass_test_support::in_time("the worker connects", listener.accept()).await);

    let error = &rig.awaiting_retry(&id).await.errors[0].message;
    assert!(error.contains("error sending request") && !error.contains("hunter2"), "{error}");
}
