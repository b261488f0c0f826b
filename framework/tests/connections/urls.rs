//! A URL of one kind that points at a server of another.

use windlass::{Client, ErrorKind};
use windlass_test_support::{Cluster, SentinelGroup, Server};

use crate::fixture::{App, META, assert_fails, note};

#[tokio::test]
async fn a_plain_url_works_at_any_node_of_a_cluster() {
    let cluster = Cluster::start(0, &[]).await;
    let other = &cluster.nodes()[(cluster.primary_of(META) + 1) % 3];
    let app = App::start(Client::builder(other.url())).await;
    app.runs("x").await;
    app.done(1).await;
    assert_eq!(app.client.admin().queues().await.unwrap(), ["default"]);
}

#[tokio::test]
async fn the_wrong_kind_of_url_is_told_the_right_one() {
    let group = SentinelGroup::start(1, &[]).await;
    let (server, sentinel) = (group.servers()[0].port(), group.sentinels()[0].port());
    for (url, remedy) in [
        (format!("redis+cluster://127.0.0.1:{server}"), format!("use redis://127.0.0.1:{server}")),
        (format!("redis+sentinel://127.0.0.1:{server}/jobs"), "not a Sentinel".into()),
        (format!("redis+sentinel://127.0.0.1:{sentinel}/other"), "no service \"other\"".into()),
        (format!("redis://127.0.0.1:{sentinel}"), "use redis+sentinel://".into()),
    ] {
        let enqueue = async { Client::connect(url).await?.enqueue(note("s3cret".into())).await };
        assert_fails(enqueue.await, ErrorKind::Refused, &remedy);
    }
}

#[tokio::test]
async fn a_database_keeps_jobs_apart_and_one_that_does_not_exist_is_refused() {
    let server = Server::start().await;
    let app = App::start(Client::builder(format!("{}/3", server.url()))).await;
    app.works_on(&server).await;
    assert_eq!(server.call::<u64>(&["DBSIZE"]), 0);
    assert_fails(Client::connect(format!("{}/99", server.url())).await, ErrorKind::Refused, "out of range");
}
