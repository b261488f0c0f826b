//! Connections that end, or go silent, with no failover.

use std::time::Duration;

use windlass::{Client, ErrorKind};
use windlass_test_support::{Proxy, Server, eventually, in_time, sized};

use crate::fixture::{App, assert_fails, listens, note, patient};

#[tokio::test]
async fn an_enqueue_and_a_lock_work_after_the_server_has_closed_idle_connections() {
    let server = Server::with_options(&["--timeout", "1"]).await;
    let producer = patient(server.url()).connect().await.unwrap();
    producer.enqueue(note("before".into())).await.unwrap();
    producer.lock("a").run(async |_| ()).await.unwrap();
    eventually("only the test is connected", async || server.info("connected_clients") == 1).await;

    let app = App::start(patient(server.url())).await;
    in_time("the enqueue ends", producer.enqueue(note("after".into()))).await.unwrap();
    in_time("the lock is taken", producer.lock("a").run(async |_| ())).await.unwrap();
    app.done(2).await;
}

#[tokio::test]
async fn a_worker_that_was_idle_past_the_servers_timeout_runs_the_next_jobs() {
    let server = Server::with_options(&["--timeout", "1"]).await;
    let app = App::start(patient(server.url())).await;
    app.runs("before").await;
    // Being idle is the fault here, so this waits for time.
    tokio::time::sleep(Duration::from_secs(sized(3, 60))).await;

    app.client.enqueue(note("plain".into())).await.unwrap();
    app.client.enqueue(note("delayed".into()).delay(Duration::from_millis(50))).await.unwrap();
    app.done(3).await;
}

#[tokio::test]
async fn a_silent_proxy_fails_an_enqueue_and_every_connection_is_replaced() {
    let server = Server::start().await;
    let proxy = Proxy::start(&server).await;
    let app = App::start(Client::builder(proxy.url()).timeout(Duration::from_secs(4))).await;
    app.works_on(&server).await;
    let subscriptions = server.calls("subscribe");

    proxy.go_silent();
    let lost = in_time("the enqueue gives up", app.client.enqueue(note("lost".into()))).await;
    assert_fails(lost, ErrorKind::OutcomeUnknown, "no answer");
    // A connection that has lost bytes stays silent, and this makes the subscriber's one of those.
    server.call::<()>(&["PUBLISH", "windlass:{default}:wake", "due"]);
    assert!(app.client.lock("a").inspect().await.is_err());
    proxy.heal();

    app.runs("after").await;
    eventually("the worker subscribes again", async || server.calls("subscribe") > subscriptions).await;
    listens(&server).await;
}

#[tokio::test]
async fn a_server_at_maxclients_is_waited_for_and_not_blamed_on_the_password() {
    let server = Server::with_options(&["--user", "app", "on", ">s3cret", "~*", "+@all"]).await;
    let mut operator = server.connection();
    let mut allow =
        |clients| redis::cmd("CONFIG").arg(&["SET", "maxclients", clients]).exec(&mut operator).unwrap();
    allow("1");
    let client = || patient(server.url()).username("app").password("s3cret");
    assert_eq!(client().connect().await.unwrap_err().kind(), ErrorKind::Unreachable);
    allow("100");
    client().connect().await.unwrap();
}
