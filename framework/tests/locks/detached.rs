//! Locks that are held by a token alone.

use std::time::Duration;

use windlass::{ErrorKind, LockToken};

use crate::fixture::{Fixture, HOUR, KEY, assert_fails, tasks, tasks_return_to};

#[tokio::test]
async fn another_process_extends_and_releases_a_lock_by_its_token() {
    let fixture = Fixture::new().await;
    let sent = serde_json::to_string(&fixture.hold().await.detach()).unwrap();
    let (token, elsewhere) = (serde_json::from_str(&sent).unwrap(), fixture.rival());

    elsewhere.extend(&token, 3 * HOUR).await.unwrap();
    assert!(fixture.left_of(KEY) > 2 * HOUR);
    assert_fails(elsewhere.extend(&token, Duration::ZERO).await, ErrorKind::Invalid, "TTL");
    elsewhere.release(&token).await.unwrap();
    assert!(!fixture.is_held());
}

#[tokio::test]
async fn a_token_does_nothing_to_a_free_lock_or_to_that_of_another() {
    let fixture = Fixture::new().await;
    let (lock, stale) = (fixture.lock(), fixture.hold().await.detach());
    lock.release(&stale).await.unwrap();
    // Here `CAD` and `CAS` answer -1.
    assert_fails(lock.release(&stale).await, ErrorKind::LockLost, r#""a" was lost"#);
    assert_fails(lock.extend(&stale, HOUR).await, ErrorKind::LockLost, r#""a" was lost"#);
    assert!(!fixture.is_held());

    let guard = fixture.hold().await;
    assert_fails(lock.release(&stale).await, ErrorKind::LockLost, "no longer has it");
    assert_fails(lock.extend(&stale, 3 * HOUR).await, ErrorKind::LockLost, "no longer has it");
    assert!(fixture.left_of(KEY) <= HOUR);
    guard.release().await.unwrap();
}

#[tokio::test]
async fn a_detached_lock_is_not_renewed() {
    let fixture = Fixture::new().await;
    fixture.lock().inspect().await.unwrap();
    let before = tasks();
    let token = fixture.lock().ttl(Duration::from_millis(500)).acquire().await.unwrap().detach();
    tasks_return_to(before).await;
    fixture.freed().await;
    assert_fails(fixture.lock().extend(&token, HOUR).await, ErrorKind::LockLost, "was lost");
}

#[tokio::test]
async fn a_token_is_written_only_on_request() {
    let fixture = Fixture::new().await;
    let guard = fixture.hold().await;
    let secret: String = fixture.server.call(&["GET", KEY]);
    let mut printed = format!("{guard:?} {:?}", fixture.lock().inspect().await);
    let token = guard.detach();
    assert_eq!((token.to_string(), secret.parse().unwrap()), (secret.clone(), token.clone()));

    printed += &format!("{token:?}");
    for nearly in [format!("{secret}0"), format!("{}g", &secret[..31]), String::new(), "é".repeat(16)] {
        printed += &nearly.parse::<LockToken>().unwrap_err().to_string();
    }
    assert!(!printed.contains(&secret[..31]), "{printed}");
}
