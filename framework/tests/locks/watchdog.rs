//! Renewal, and what a holder is told when it fails.

use std::future::pending;
use std::time::{Duration, Instant};

use windlass::{Client, ErrorKind};
use windlass_test_support::{eventually, in_time};

use crate::fixture::{FENCE, Fixture, HOUR, KEY, SHORT, assert_fails};

#[tokio::test]
async fn a_lock_and_its_fence_last_for_as_long_as_the_guard() {
    let fixture = Fixture::new().await;
    let guard = fixture.lock().ttl(SHORT).acquire().await.unwrap();
    fixture.server.call::<()>(&["PEXPIRE", FENCE, "30000"]);
    for _ in 0..5 {
        fixture.renewed().await;
    }
    assert!(!guard.is_lost() && fixture.left_of(KEY) <= SHORT);
    assert!((55..=63).contains(&fixture.left_of(FENCE).as_secs()));
    guard.release().await.unwrap();
}

#[tokio::test]
async fn a_holder_that_was_replaced_is_told_and_cannot_touch_the_new_lock() {
    let fixture = Fixture::new().await;
    let old = fixture.lock().ttl(SHORT).acquire().await.unwrap();
    let new = fixture.steal().await;
    in_time("the loss is noticed", old.lost()).await;
    assert!(old.is_lost() && new.fence() > old.fence());
    assert_fails(old.release().await, ErrorKind::LockLost, "no longer has it");
    assert!(fixture.left_of(KEY) > HOUR / 2);
    new.release().await.unwrap();
}

#[tokio::test]
async fn a_release_reports_a_loss_that_no_renewal_has_met_yet() {
    let fixture = Fixture::new().await;
    let work = async |_: &_| fixture.server.call::<()>(&["DEL", KEY]);
    assert_fails(fixture.lock().run(work).await, ErrorKind::LockLost, "no longer has it");
}

#[tokio::test]
async fn when_the_link_is_cut_the_work_is_cancelled_before_the_lock_expires_and_the_next_is_renewed() {
    let fixture = Fixture::new().await;
    let (proxy, lock) = fixture.proxied().await;
    let work = async |_: &_| {
        proxy.refuse();
        pending::<()>().await;
    };
    let outcome = in_time("the work is cancelled", lock.clone().ttl(2 * SHORT).run(work)).await;
    assert!(fixture.is_held());
    assert_fails(outcome, ErrorKind::LockLost, "not renewed");

    fixture.freed().await;
    proxy.heal();
    let guard = lock.ttl(SHORT).acquire().await.unwrap();
    fixture.renewed().await;
    guard.release().await.unwrap();
}

#[tokio::test]
async fn a_connection_that_went_silent_is_replaced_within_the_ttl() {
    let fixture = Fixture::new().await;
    let (proxy, lock) = fixture.proxied().await;
    let guard = lock.clone().ttl(SHORT).acquire().await.unwrap();
    proxy.go_silent();
    // A connection that has lost bytes stays silent.
    tokio::time::timeout(Duration::from_millis(100), lock.inspect()).await.unwrap_err();
    proxy.heal();
    fixture.renewed().await;
    fixture.renewed().await;
    guard.release().await.unwrap();
}

#[tokio::test]
async fn a_holder_that_blocked_its_watchdog_knows_of_the_loss_at_once() {
    let fixture = Fixture::new().await;
    let (ttl, asked) = (Duration::from_millis(500), Instant::now());
    let guard = fixture.lock().ttl(ttl).acquire().await.unwrap();
    // Nothing is awaited here, so the watchdog never runs.
    while fixture.is_held() {
        std::thread::sleep(Duration::from_millis(10));
    }
    assert!(guard.is_lost() && asked.elapsed() >= ttl / 2);
    in_time("the loss is reported", guard.lost()).await;
    assert_fails(guard.release().await, ErrorKind::LockLost, "not renewed");
}

#[tokio::test]
async fn work_that_ended_under_the_lock_counts_although_the_release_fails() {
    let fixture = Fixture::new().await;
    let proxy = fixture.server.proxy_for(KEY).await;
    let client = Client::builder(proxy.url()).timeout(SHORT).connect_lazy().unwrap();
    client.lock("a").ttl(HOUR).run(async |_| proxy.refuse()).await.unwrap();
    assert!(fixture.is_held());
}

#[tokio::test]
async fn a_guard_outside_any_runtime_is_released_while_its_own_runs_and_lost_once_that_is_gone() {
    let fixture = Fixture::new().await;
    let guard = fixture.hold().await;
    std::thread::spawn(|| drop(guard)).join().unwrap();
    fixture.freed().await;

    let lock = fixture.rival();
    let outliving = std::thread::spawn(move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(async { (lock.acquire().await.unwrap(), lock) })
    });
    eventually("the runtime is gone", async || outliving.is_finished()).await;
    let (guard, lock) = outliving.join().unwrap();
    assert!(guard.is_lost());
    assert_fails(guard.release().await, ErrorKind::LockLost, "shut down");
    assert!(lock.try_acquire().await.unwrap().is_some(), "the client works on in another runtime");
}
