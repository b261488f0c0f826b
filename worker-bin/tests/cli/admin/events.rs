use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::oneshot;
use windlass::Job;
use windlass_daemon::AdminRouter;
use windlass_test_support::{Server, Signal, in_time, sized};

use super::api::{enqueue, start};
use super::document;
use super::site::Site;
use super::workshop::{HOSTILE, assert_is_text, connect, parrot, work};

/// Each frame comes in a chunk of its own, so the chunks' sizes are only lines to pass over.
struct Stream(Lines<BufReader<TcpStream>>);

impl Stream {
    async fn open(site: &Site, path: &str, headers: &[(&str, &str)]) -> Self {
        let mut stream = Self(BufReader::new(site.begin(&format!("GET {path}"), headers, "").await).lines());
        assert_eq!(stream.line("HTTP/1.1 ").await, "200 OK");
        assert_eq!(stream.line("content-type: ").await, "text/event-stream");
        stream.line(": listening").await;
        stream
    }

    /// The rest of the next line that starts so.
    async fn line(&mut self, start: &str) -> String {
        in_time(&format!("a line starts with {start:?}"), async {
            loop {
                let line = self.0.next_line().await.unwrap().expect("the stream goes on");
                if let Some(rest) = line.strip_prefix(start) {
                    return rest.into();
                }
            }
        })
        .await
    }

    async fn event(&mut self) -> Value {
        let event = serde_json::from_str(&self.line("data: ").await).unwrap();
        document::check_schema("Event", &event);
        event
    }
}

#[tokio::test]
async fn a_stream_gives_the_life_of_the_jobs_in_its_queues() {
    let (site, _process, _rig, server) = start(&["serve"]).await;
    let client = connect(&server).await;
    client.enqueue(parrot("1".into()).delay(Duration::from_secs(3600))).await.unwrap();
    let mut stream = Stream::open(&site, "/api/v1/events?queue=workshop&queue=reports", &[]).await;
    enqueue(&site, json!({"name": "resize", "queue": "mail"})).await;
    let id = enqueue(&site, json!({"name": "resize", "queue": "reports"})).await;
    assert_eq!(stream.event().await["id"], id);

    let job = client.enqueue(parrot("{".into())).await.unwrap();
    let _worker = work(&client);
    let first = stream.event().await;
    assert_eq!((&first["kind"], &first["id"]), (&json!("enqueued"), &json!(job.id())));
    let mut last = first;
    while last["kind"] != "dead" {
        last = stream.event().await;
    }
    assert!(last["error"].as_str().unwrap().contains("EOF while parsing"), "{last}");
}

#[tokio::test]
async fn a_gap_is_marked_after_a_reconnection_on_either_side() {
    let (site, _process, _rig, server) = start(&["serve"]).await;
    let mut stream = Stream::open(&site, "/api/v1/events", &[("last-event-id", "live")]).await;
    assert_eq!(stream.line("event: ").await, "missed");
    server.call::<u64>(&["CLIENT", "KILL", "TYPE", "pubsub"]);
    assert_eq!(stream.line("event: ").await, "missed");
}

#[tokio::test]
async fn a_quiet_stream_is_kept_alive_and_does_not_hold_up_the_daemon() {
    let (site, mut process, _rig, _server) = start(&["serve"]).await;
    let mut stream = Stream::open(&site, "/api/v1/events", &[]).await;
    // Three outlast the listener's patience with a silent client.
    for _ in 0..sized(1, 3) {
        stream.line(": keep-alive").await;
    }
    process.signal(Signal::TERM);
    assert!(process.exited().await.success());
}

#[tokio::test]
async fn a_reader_can_follow_and_does_not_hold_up_the_graceful_shutdown_of_an_application() {
    let server = Server::start().await;
    let ((stop_admin, admin_stopped), (stop_server, server_stopped)) =
        (oneshot::channel(), oneshot::channel());
    let admin = AdminRouter::new(connect(&server).await).read_token("reader");
    let app: axum::Router = admin.shutdown_on(async { admin_stopped.await.unwrap() }).build();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let site = Site { address: listener.local_addr().unwrap() };
    let serving = axum::serve(listener, app).with_graceful_shutdown(async { server_stopped.await.unwrap() });
    let serving = tokio::spawn(serving.into_future());

    assert_eq!(site.get("/events/stream").await.status, 401);
    let _stream = Stream::open(&site, "/api/v1/events", &[("authorization", "Bearer reader")]).await;
    [stop_server, stop_admin].into_iter().for_each(|stop| stop.send(()).unwrap());
    in_time("the server has stopped", serving).await.unwrap().unwrap();
}

#[tokio::test]
async fn the_rows_of_the_events_page_keep_a_name_as_text() {
    let (site, _process, _rig, server) = start(&["serve"]).await;
    let address = &site.get("/events?queue=mail").await.attributes("data-stream")[0];
    let mut stream = Stream::open(&site, &format!("{address}&resumed=true"), &[]).await;
    assert!(stream.line("data: ").await.contains("may be missing"));
    connect(&server).await.enqueue(Job::raw(HOSTILE, json!({})).queue("mail")).await.unwrap();
    assert_is_text(&stream.line("data: ").await);
}
