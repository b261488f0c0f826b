//! Exclusion, fences and names.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use tokio::task::JoinSet;
use windlass::{Client, ErrorKind};
use windlass_test_support::{in_time, sized};

use crate::fixture::{FENCE, Fixture, HOUR, KEY, SHORT, assert_fails};

#[tokio::test]
async fn a_held_lock_keeps_out_others_and_its_own_client_until_it_is_released() {
    let fixture = Fixture::new().await;
    let guard = fixture.hold().await;
    assert!(fixture.rival().try_acquire().await.unwrap().is_none());
    assert!(fixture.lock().try_acquire().await.unwrap().is_none());
    assert!(fixture.client.lock("b").try_acquire().await.unwrap().is_some());
    fixture.server.grant(&["~other:*", "&other:*"]);
    let elsewhere = Client::builder(fixture.server.url()).namespace("other").connect().await.unwrap();
    assert!(elsewhere.lock("a").try_acquire().await.unwrap().is_some());

    guard.release().await.unwrap();
    assert!(fixture.rival().try_acquire().await.unwrap().is_some());
}

#[tokio::test(flavor = "multi_thread")]
async fn many_contenders_never_overlap_and_each_has_a_higher_fence() {
    let fixture = Fixture::new().await;
    let (counter, fence) = (Arc::new(AtomicU64::new(0)), Arc::new(AtomicU64::new(0)));
    let (clients, rounds) = ([fixture.rival(), fixture.rival(), fixture.rival()], sized(20, 500));
    let mut contenders = JoinSet::new();
    for lock in clients.iter().cycle().take(12) {
        let (lock, counter, fence) = (lock.clone(), counter.clone(), fence.clone());
        contenders.spawn(async move {
            for _ in 0..rounds {
                let work = lock.run(async |guard| {
                    assert!(fence.swap(guard.fence(), SeqCst) < guard.fence());
                    let read = counter.load(SeqCst);
                    tokio::time::sleep(Duration::from_millis(1)).await;
                    counter.store(read + 1, SeqCst);
                });
                work.await.unwrap();
            }
        });
    }
    in_time("all have had their turns", contenders.join_all()).await;
    assert_eq!(counter.load(SeqCst), 12 * rounds);
    assert!(!fixture.is_held());
}

#[tokio::test]
async fn the_fence_expires_and_still_rises_afterwards() {
    let fixture = Fixture::new().await;
    let first = fixture.lock().run(async |guard| guard.fence()).await.unwrap();
    assert!(fixture.left_of(FENCE) <= HOUR + Duration::from_secs(60));
    fixture.server.call::<()>(&["DEL", FENCE]);
    assert!(fixture.hold().await.fence() > first);
}

#[tokio::test]
async fn the_fence_rises_when_the_clock_of_redis_has_gone_back() {
    let fixture = Fixture::new().await;
    let now = fixture.lock().run(async |guard| guard.fence()).await.unwrap();
    let ahead = now + u64::try_from((24 * HOUR).as_micros()).unwrap();
    fixture.server.call::<()>(&["SET", FENCE, &ahead.to_string()]);
    fixture.hold().await.release().await.unwrap();
    let guard = fixture.lock().ttl(SHORT).acquire().await.unwrap();
    assert_eq!(guard.fence(), ahead + 2);
    fixture.renewed().await;
    assert!(fixture.left_of(FENCE) > 24 * HOUR, "the fence must stay until the clock has passed it");
}

#[tokio::test]
async fn inspecting_shows_the_time_left_and_the_fence() {
    let fixture = Fixture::new().await;
    let guard = fixture.hold().await;
    let info = fixture.rival().inspect().await.unwrap().unwrap();
    assert_eq!(info.fence, Some(guard.fence()));
    assert!((HOUR / 2..=HOUR).contains(&info.expires_in.unwrap()));
    guard.release().await.unwrap();
    assert_eq!(fixture.rival().inspect().await.unwrap(), None);

    fixture.server.call::<()>(&["SET", "windlass:lock:{by hand}", "x"]);
    let by_hand = fixture.client.lock("by hand");
    assert_eq!(
        by_hand.inspect().await.unwrap().map(|info| (info.expires_in, info.fence)),
        Some((None, None))
    );
    assert_fails(by_hand.wait(Duration::from_millis(20)).acquire().await, ErrorKind::LockBusy, "by hand");
}

#[tokio::test]
async fn any_text_names_a_lock_of_its_own_whose_keys_share_a_hash_tag() {
    let fixture = Fixture::new().await;
    let longest = "}".repeat(1024);
    let names =
        ["a", "a}:fence", "a:fence", "}", "%7D", "{}", "{a}", " ", "a\r\n\0\u{9b}", "*", "🔒", &longest];
    let mut guards = Vec::new();
    for name in names {
        guards.push(fixture.client.lock(name).try_acquire().await.unwrap().expect(name));
        assert!(fixture.client.lock(name).try_acquire().await.unwrap().is_none(), "{name:?}");
    }
    let keys: Vec<String> = fixture.server.call(&["KEYS", "*"]);
    assert_eq!(keys.len(), 2 * names.len());
    for key in &keys {
        let (tag, rest) = key.strip_prefix("windlass:lock:{").unwrap().split_once('}').unwrap();
        assert!(
            !tag.is_empty() && !tag.contains(char::is_control) && ["", ":fence"].contains(&rest),
            "{key:?}"
        );
    }
    for guard in guards {
        guard.release().await.unwrap();
    }
}

#[tokio::test]
async fn bad_names_and_ttls_are_refused() {
    let fixture = Fixture::new().await;
    for name in [String::new(), "é".repeat(513)] {
        let lock = fixture.client.lock(name);
        assert_fails(lock.acquire().await, ErrorKind::Invalid, "1 to 1024 bytes");
        assert_fails(lock.inspect().await, ErrorKind::Invalid, "1 to 1024 bytes");
    }
    for ttl in [Duration::ZERO, Duration::from_millis(9), Duration::MAX] {
        assert_fails(fixture.lock().ttl(ttl).try_acquire().await, ErrorKind::Invalid, "at least 10ms");
        let client = Client::builder(fixture.server.url()).lock_ttl(ttl).connect_lazy();
        assert_fails(client, ErrorKind::Invalid, "at least 10ms");
    }
    fixture.lock().ttl(365 * 24 * HOUR).wait(Duration::MAX).run(async |_| ()).await.unwrap();
}

#[tokio::test]
async fn an_absent_redis_is_an_error_and_not_a_busy_lock() {
    let mut fixture = Fixture::new().await;
    let client = Client::builder(fixture.server.url()).timeout(Duration::from_millis(300));
    fixture.server.primary_of_mut(KEY).kill();
    let lock = client.connect_lazy().unwrap().lock("a");
    assert_fails(lock.try_acquire().await, ErrorKind::Unreachable, "cannot reach Redis");
    assert_fails(lock.acquire().await, ErrorKind::Unreachable, "cannot reach Redis");
}
