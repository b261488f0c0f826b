//! Locks that replicas confirm.

use std::time::Duration;

use windlass::{Client, ErrorKind};
use windlass_test_support::{Server, Signal, eventually};

use crate::fixture::{Fixture, SHORT, assert_fails, client_of, server};

async fn replica_of(fixture: &Fixture) -> Server {
    let replica = server().await;
    replica.call::<()>(&["SLAVEOF", "127.0.0.1", &fixture.server.port().to_string()]);
    let probe = fixture.client.lock("probe").replicas(1);
    eventually("the replica follows", async || probe.run(async |_| ()).await.is_ok()).await;
    replica
}

#[tokio::test]
async fn a_confirmed_lock_survives_a_failover() {
    let mut fixture = Fixture::new().await;
    let replica = replica_of(&fixture).await;
    let guard = fixture.lock().replicas(1).acquire().await.unwrap();
    fixture.server.kill();
    replica.call::<()>(&["SLAVEOF", "NO", "ONE"]);

    let promoted = client_of(replica.url()).lock("a");
    assert!(promoted.try_acquire().await.unwrap().is_none());
    assert_eq!(promoted.inspect().await.unwrap().unwrap().fence, Some(guard.fence()));
    promoted.release(&guard.detach()).await.unwrap();
}

#[tokio::test]
async fn a_lock_that_too_few_replicas_confirm_is_given_up() {
    let fixture = Fixture::new().await;
    let replica = replica_of(&fixture).await;
    assert_fails(fixture.lock().replicas(2).acquire().await, ErrorKind::Unconfirmed, "of 2 replicas");
    assert!(!fixture.is_held());

    // It has confirmed every earlier write, which a `WAIT` on the wrong connection would accept.
    replica.signal(Signal::STOP);
    assert_fails(fixture.lock().replicas(1).try_acquire().await, ErrorKind::Unconfirmed, "0 of 1 replicas");
    assert!(!fixture.is_held());
}

#[tokio::test]
async fn an_owner_that_enters_again_is_confirmed_too_and_keeps_its_first_guard() {
    let fixture = Fixture::new().await;
    let lock = fixture.client.lock_owner().lock("a");
    let outer = lock.acquire().await.unwrap();
    assert_fails(lock.replicas(1).acquire().await, ErrorKind::Unconfirmed, "0 of 1 replicas");
    outer.release().await.unwrap();
}

#[tokio::test]
async fn waiting_for_replicas_holds_up_no_renewal_and_can_be_cancelled() {
    let mut fixture = Fixture::new().await;
    let patient = Client::builder(fixture.server.url()).timeout(Duration::from_secs(300));
    fixture.client = patient.connect().await.unwrap();
    let other = fixture.lock().ttl(SHORT).acquire().await.unwrap();
    let unconfirmed = fixture.client.lock("b").replicas(1);
    let caller = tokio::spawn(async move { unconfirmed.acquire().await });
    eventually("it waits", async || fixture.server.info("blocked_clients") == 1).await;
    for _ in 0..3 {
        fixture.renewed().await;
    }
    other.release().await.unwrap();
    assert!(!caller.is_finished());

    caller.abort();
    let is_free = async || fixture.client.lock("b").inspect().await.unwrap().is_none();
    eventually("the unconfirmed lock is given up", is_free).await;
}
