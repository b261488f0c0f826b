use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use axum::http::{HeaderMap, StatusCode};
use axum::response::AppendHeaders;
use example_jobs::{DeliverWebhookJob, Webhooks, deliver_webhook};
use serde_json::json;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use windlass::Job;
use windlass::testing::TestContext;

use crate::rig::{HOUR, done, harness, passing_error, permanent_error};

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
        deliver_webhook(self.url.clone(), json!({"paid": 42}))
    }

    fn keys(&self) -> Vec<String> {
        let requests = self.requests.lock().unwrap();
        requests.iter().map(|(headers, _)| headers["idempotency-key"].to_str().unwrap().into()).collect()
    }
}

fn context() -> TestContext {
    TestContext::new().state(Webhooks::direct().unwrap())
}

#[tokio::test]
async fn the_event_is_posted_as_json_with_the_credentials_of_the_url() {
    let receiver = Receiver::start(204, None).await;
    done(&mut context(), receiver.job()).await;

    let [(headers, body)] = &receiver.requests.lock().unwrap()[..] else { panic!("not one request") };
    assert_eq!(body, r#"{"paid":42}"#);
    assert_eq!(headers["content-type"], "application/json");
    assert_eq!(headers["authorization"], "Basic YWRhOmh1bnRlcjI=");
}

#[tokio::test]
async fn a_passing_failure_is_retried_with_the_same_idempotency_key() {
    let harness = harness::<DeliverWebhookJob>(Webhooks::direct().unwrap()).await;
    for status in [408, 429, 500, 503] {
        let receiver = Receiver::start(status, None).await;
        let id = harness.client().enqueue(receiver.job()).await.unwrap().id().clone();
        assert_eq!(harness.run_for(HOUR).await.done, 1);
        assert_eq!(receiver.keys(), vec![id.to_string(); 2], "{status}");
    }
}

#[tokio::test]
async fn retry_after_replaces_the_backoff() {
    for retry_after in [HOUR.as_secs().to_string(), httpdate::fmt_http_date(SystemTime::now() + HOUR)] {
        let receiver = Receiver::start(429, Some(("retry-after", retry_after))).await;
        let harness = harness::<DeliverWebhookJob>(Webhooks::direct().unwrap()).await;
        harness.client().enqueue(receiver.job()).await.unwrap();

        assert_eq!(harness.run_for(HOUR * 9 / 10).await.done, 0);
        assert_eq!(harness.run_for(HOUR * 2 / 10).await.done, 1);
        assert_eq!(receiver.keys().len(), 2);
    }
}

#[tokio::test]
async fn a_refusal_or_a_redirect_is_not_retried() {
    for status in [302, 400, 401, 404, 410] {
        let receiver = Receiver::start(status, Some(("location", "/moved".into()))).await;
        let error = permanent_error(&mut context(), receiver.job()).await;
        assert!(error.contains(&status.to_string()) && !error.contains("hunter2"), "{error}");
    }
}

#[tokio::test]
async fn a_bad_url_is_not_retried_and_keeps_its_password() {
    for url in ["", "ada:hunter2@example.com", "ftp://ada:hunter2@example.com", "http://ada:hunter2@[/"] {
        let error = permanent_error(&mut context(), deliver_webhook(url.into(), json!({}))).await;
        assert!(error.contains("URL is not valid") && !error.contains("hunter2"), "{error}");
    }
}

#[tokio::test]
async fn a_broken_connection_is_retried_and_keeps_the_secrets_of_the_url() {
    let (mut context, listener) = (context(), TcpListener::bind("127.0.0.1:0").await.unwrap());
    let url = format!("http://ada:hunter2@{}/?token=hunter2", listener.local_addr().unwrap());
    let hang_up = async { drop(listener.accept().await) };
    let (error, ()) = tokio::join!(passing_error(&mut context, deliver_webhook(url, json!({}))), hang_up);
    assert!(error.contains("error sending request") && !error.contains("hunter2"), "{error}");
}
