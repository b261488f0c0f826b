//! The old primary's sockets stay open in each of these, unless it is killed.

use std::path::Path;
use std::time::Duration;

use tempfile::TempDir;
use windlass::{Client, Durability, LockGuard};
use windlass_test_support::{Cluster, Proxy, SentinelGroup, Server, Signal, eventually, in_time};

use crate::fixture::{App, HOUR, META, READY, hold, listens, note, patient, replica_of};

/// An application with a job running and a lock held, both of which the replica knows of.
struct Busy {
    app: App,
    /// Named so that a cluster keeps it with the queue.
    guard: LockGuard,
}

impl Busy {
    async fn start(url: String) -> Self {
        // The heartbeat gives up on a silent server after a quarter of the lease.
        let app = App::with(patient(url.clone()), |worker| worker.lease(HOUR)).await;
        let guard = app.client.lock("default").acquire().await.unwrap();
        app.client.enqueue(hold()).await.unwrap();
        app.started("held").await;
        let confirming = patient(url).durability(Durability::replicas(1)).connect().await.unwrap();
        confirming.enqueue(note("tomorrow".into()).delay(24 * HOUR)).await.unwrap();
        Self { app, guard }
    }

    async fn assert_it_follows(self, primary: &Server) {
        let Self { app, guard } = self;
        listens(primary).await;
        in_time("a new job runs", app.runs("after")).await;
        let renewals = primary.calls("xclaim");
        eventually("the heartbeat goes on", async || primary.calls("xclaim") > renewals).await;

        let lock = app.client.lock("default").wait(HOUR);
        let waiter = tokio::spawn(async move { lock.acquire().await });
        let fence = guard.fence();
        in_time("the lock is released", guard.release()).await.unwrap();
        assert!(in_time("the waiter has the lock", waiter).await.unwrap().unwrap().fence() > fence);

        app.journal.releases.add_permits(1);
        app.done(2).await;
        assert_eq!(primary.call::<u64>(&["HGET", META, "done"]), 2);
        assert_eq!(app.labels(), ["held", "after"]);
    }
}

#[tokio::test]
async fn sentinel_is_followed_while_the_old_primary_still_takes_writes() {
    let group = SentinelGroup::start(1, &[]).await;
    let busy = Busy::start(group.url()).await;
    busy.assert_it_follows(&group.servers()[group.fail_over().await]).await;
}

#[tokio::test]
async fn sentinel_is_followed_when_the_primary_freezes_with_a_sentinel_beside_it() {
    let group = SentinelGroup::start(1, &[]).await;
    let busy = Busy::start(group.url()).await;
    group.servers()[0].signal(Signal::STOP);
    group.sentinels()[0].signal(Signal::STOP);
    let lock = busy.app.client.lock("default");
    assert!(in_time("a call in flight moves on", lock.inspect()).await.unwrap().is_some());
    busy.assert_it_follows(&group.servers()[group.primary_announced().await]).await;
}

#[tokio::test]
async fn open_connections_serve_while_every_sentinel_is_down_and_new_ones_need_only_one() {
    let mut group = SentinelGroup::start(1, &[]).await;
    let app = App::start(patient(group.url())).await;
    app.works_on(&group.servers()[0]).await;
    group.sentinels_mut().iter_mut().for_each(Server::kill);
    assert!(Client::connect(group.url()).await.is_err());
    app.runs("with none").await;

    group.servers()[0].call::<()>(&["CLIENT", "KILL", "TYPE", "normal"]);
    group.sentinels_mut()[0].restart().await;
    app.runs("with one").await;
}

#[tokio::test]
async fn a_client_that_missed_a_failover_does_not_write_to_the_old_primary_when_that_restarts() {
    let mut group = SentinelGroup::start(1, &[]).await;
    let (mut url, mut proxies) = (group.url(), Vec::new());
    for sentinel in group.sentinels() {
        let proxy = Proxy::start(sentinel).await;
        url = url.replace(&format!(":{}", sentinel.port()), &format!(":{}", proxy.port()));
        proxies.push(proxy);
    }
    let client = Client::connect(url).await.unwrap();
    proxies.iter().for_each(Proxy::stall);
    group.servers_mut()[0].kill();
    let new = group.primary_announced().await;
    group.servers_mut()[0].restart().await;

    client.enqueue(note("would be lost".into())).await.unwrap_err();
    proxies.iter().for_each(Proxy::heal);
    eventually("an enqueue succeeds", async || client.enqueue(note("kept".into())).await.is_ok()).await;
    assert!(group.servers()[new].call::<u64>(&["XLEN", READY]) > 0);
}

#[tokio::test]
async fn a_cluster_is_followed_through_a_planned_failover() {
    let cluster = Cluster::start(1, &[]).await;
    let busy = Busy::start(cluster.url()).await;
    busy.assert_it_follows(&cluster.nodes()[cluster.fail_over(META).await]).await;
}

#[tokio::test]
async fn a_cluster_is_followed_when_its_only_seed_freezes() {
    let cluster = Cluster::start(1, &[]).await;
    let old = &cluster.nodes()[cluster.primary_of(META)];
    let busy = Busy::start(format!("redis+cluster://127.0.0.1:{}", old.port())).await;
    old.signal(Signal::STOP);
    busy.assert_it_follows(&cluster.nodes()[cluster.primary_announced(META).await]).await;
}

#[tokio::test]
async fn a_cluster_is_followed_when_a_primary_dies() {
    let mut cluster = Cluster::start(1, &[]).await;
    let (busy, old) = (Busy::start(cluster.url()).await, cluster.primary_of(META));
    cluster.nodes_mut()[old].kill();
    busy.assert_it_follows(&cluster.nodes()[cluster.primary_announced(META).await]).await;
}

/// A link to a socket stands for the DNS name of a managed service.
#[tokio::test]
async fn one_address_is_followed_when_it_leads_to_a_new_primary() {
    let dir = TempDir::new().unwrap();
    let [address, old_socket, new_socket] =
        ["primary", "old", "new"].map(|name| dir.path().join(name).display().to_string());
    let point_to = |socket: &str| {
        _ = std::fs::remove_file(&address);
        std::os::unix::fs::symlink(Path::new(socket), &address).unwrap();
    };
    let old = Server::with_options(&["--unixsocket", &old_socket]).await;
    let new = replica_of(&old, &["--unixsocket", &new_socket]).await;
    point_to(&old_socket);
    let busy = Busy::start(format!("unix://{address}")).await;

    new.call::<()>(&["REPLICAOF", "NO", "ONE"]);
    point_to(&new_socket);
    // Of a primary that it never reaches, so that no message comes to a subscriber that stayed behind.
    let unreachable = Server::with_options(&["--requirepass", "unknown"]).await;
    old.call::<()>(&["REPLICAOF", "127.0.0.1", &unreachable.port().to_string()]);
    busy.assert_it_follows(&new).await;
}

#[tokio::test]
async fn a_lock_is_renewed_on_the_new_primary() {
    let cluster = Cluster::start(1, &[]).await;
    let client = Client::connect(cluster.url()).await.unwrap();
    let guard = client.lock("default").ttl(Duration::from_secs(15)).acquire().await.unwrap();
    let primary = &cluster.nodes()[cluster.fail_over(META).await];
    let left = || primary.call::<i64>(&["PTTL", "windlass:lock:{default}"]);
    let mut last = left();
    eventually("its TTL rises", async || std::mem::replace(&mut last, left()) < last).await;
    guard.release().await.unwrap();
}
