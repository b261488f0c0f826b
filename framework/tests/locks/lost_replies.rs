//! Commands that ran although their answers never came.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use windlass::{Client, ErrorKind};
use windlass_test_support::{eventually, in_time, sized};

use crate::fixture::{Fixture, HOUR, KEY, SHORT, assert_fails};
use crate::waiting::spawn_waiter;

/// The start of a fence, and the whole answer of a release.
const A_NUMBER: &str = ":1";

#[tokio::test]
async fn a_resent_acquire_knows_its_own_lock() {
    let fixture = Fixture::new().await;
    let (proxy, lock) = fixture.proxied().await;
    proxy.drop_reply_containing(A_NUMBER);
    let guard = lock.try_acquire().await.unwrap().unwrap();
    assert_eq!(proxy.cuts(), 1);
    assert_eq!(lock.inspect().await.unwrap().unwrap().fence, Some(guard.fence()));
    guard.release().await.unwrap();
}

#[tokio::test]
async fn an_acquire_whose_answer_took_longer_than_the_ttl_gives_a_fresh_lock() {
    let fixture = Fixture::new().await;
    let (proxy, lock) = fixture.proxied().await;
    proxy.lose_replies();
    let caller = spawn_waiter(lock.ttl(SHORT));
    eventually("Redis has run the acquire", async || fixture.is_held()).await;
    fixture.freed().await;
    proxy.heal();
    let guard = caller.await.unwrap();
    assert!(!guard.is_lost());
    guard.release().await.unwrap();
}

#[tokio::test]
async fn an_acquire_that_failed_for_want_of_an_answer_is_undone() {
    let fixture = Fixture::new().await;
    let proxy = fixture.server.proxy_for(KEY).await;
    let lock = Client::builder(proxy.url()).timeout(SHORT).connect_lazy().unwrap().lock("a").ttl(HOUR);
    lock.run(async |_| ()).await.unwrap();
    proxy.lose_replies();
    assert_fails(lock.try_acquire().await, ErrorKind::Unreachable, "no answer");
    assert!(fixture.is_held());
    proxy.heal();
    fixture.freed().await;
}

#[tokio::test]
async fn a_resent_release_is_no_loss_even_if_another_has_the_lock_by_then() {
    let fixture = Fixture::new().await;
    let (proxy, lock) = fixture.proxied().await;
    let guard = lock.acquire().await.unwrap();
    proxy.drop_reply_containing(A_NUMBER);
    guard.release().await.unwrap();
    assert_eq!(proxy.cuts(), 1);

    let guard = lock.acquire().await.unwrap();
    proxy.lose_replies();
    let release = tokio::spawn(guard.release());
    let next = in_time("the release has run", fixture.lock().acquire()).await.unwrap();
    proxy.heal();
    release.await.unwrap().unwrap();
    next.release().await.unwrap();
}

#[tokio::test]
async fn a_resent_release_does_not_hide_a_real_loss() {
    let fixture = Fixture::new().await;
    let (proxy, lock) = fixture.proxied().await;
    let guard = lock.acquire().await.unwrap();
    fixture.server.call::<()>(&["FLUSHALL"]);
    proxy.drop_reply_containing(":");
    assert_fails(guard.release().await, ErrorKind::LockLost, "no longer has it");

    let guard = lock.acquire().await.unwrap();
    let _thief = fixture.steal().await;
    let left = fixture.left_of(KEY);
    eventually("time passes", async || fixture.left_of(KEY) < left - Duration::from_millis(200)).await;
    proxy.drop_reply_containing(":");
    assert_fails(guard.release().await, ErrorKind::LockLost, "no longer has it");
    assert_eq!(proxy.cuts(), 2);
}

#[tokio::test]
async fn a_resent_release_by_token_says_that_it_cannot_know() {
    let fixture = Fixture::new().await;
    let (proxy, lock) = fixture.proxied().await;
    let token = lock.acquire().await.unwrap().detach();
    proxy.drop_reply_containing(A_NUMBER);
    assert_fails(lock.release(&token).await, ErrorKind::OutcomeUnknown, "no longer holds");
    assert!(!fixture.is_held());
}

#[tokio::test]
async fn contenders_whose_connections_are_cut_at_random_never_overlap_and_see_no_error() {
    let fixture = Fixture::new().await;
    let (proxy, first) = fixture.proxied().await;
    let (second, counter, rounds) = (fixture.rival(), AtomicU64::new(0), sized(100, 2000));
    proxy.cut_at_random(1, 15);
    let contend = async |lock: &windlass::Lock| {
        for _ in 0..rounds {
            let guard = lock.acquire().await.unwrap();
            let read = counter.load(SeqCst);
            tokio::time::sleep(Duration::from_millis(1)).await;
            counter.store(read + 1, SeqCst);
            guard.release().await.unwrap();
        }
    };
    in_time("all have had their turns", async {
        tokio::join!(contend(&first), contend(&first), contend(&second))
    })
    .await;
    assert_eq!(counter.load(SeqCst), 3 * rounds);
    assert!(proxy.cuts() > 10 && !fixture.is_held());
}
