//! Which commands release and renew, as the server counts them.

use redis::Value;
use windlass::{Client, ErrorKind, Lock, LockMode};

use crate::fixture::{Fixture, HOUR, SHORT, assert_fails};

const NATIVE: [LockMode; 3] = [LockMode::Cad, LockMode::Delex, LockMode::Delifeq];

/// A native mode is named after the command that releases.
fn has(fixture: &Fixture, mode: LockMode) -> bool {
    fixture.server.call::<Vec<Value>>(&["COMMAND", "INFO", &mode.to_string()]) != [Value::Nil]
}

/// `make test-servers` says which path each server is there to test.
pub(crate) fn best_mode(fixture: &Fixture) -> LockMode {
    let best = NATIVE.into_iter().find(|&mode| has(fixture, mode)).unwrap_or(LockMode::Lua);
    if let Ok(expected) = std::env::var("TEST_LOCK_MODE") {
        assert_eq!(best, expected.parse().unwrap());
    }
    best
}

/// The smallest ACL leaves them out.
pub(crate) async fn with_native_commands() -> Fixture {
    let fixture = Fixture::new().await;
    for mode in NATIVE.into_iter().filter(|&mode| has(&fixture, mode)) {
        fixture.server.grant(&[format!("+{mode}")]);
    }
    fixture
}

fn forced(fixture: &Fixture, mode: LockMode) -> Lock {
    Client::builder(fixture.server.url()).lock_mode(mode).connect_lazy().unwrap().lock("a")
}

/// The commands that may change a lock, once for each time that `work` made the server run one.
async fn commands_of(fixture: &Fixture, work: impl Future) -> Vec<&'static str> {
    let names = ["cad", "cas", "delex", "delifeq", "eval", "evalsha", "set"];
    let before = fixture.server.calls_of(names);
    work.await;
    let after = fixture.server.calls_of(names);
    (0..names.len()).flat_map(|at| vec![names[at]; (after[at] - before[at]) as usize]).collect()
}

async fn assert_uses(fixture: &Fixture, lock: Lock, mode: LockMode) {
    let (renewal, release) = match mode {
        LockMode::Cad => ("cas", "cad"),
        LockMode::Delex => ("set", "delex"),
        LockMode::Delifeq => ("set", "delifeq"),
        _ => ("evalsha", "evalsha"),
    };
    let guard = lock.clone().ttl(SHORT).acquire().await.unwrap();
    let mut by_the_watchdog = commands_of(fixture, fixture.renewed()).await;
    by_the_watchdog.dedup();
    assert_eq!(by_the_watchdog, [renewal]);
    guard.release().await.unwrap();

    let lock = lock.ttl(HOUR);
    let guard = lock.acquire().await.unwrap();
    assert_eq!(commands_of(fixture, async { guard.release().await.unwrap() }).await, [release]);
    let token = lock.acquire().await.unwrap().detach();
    assert_eq!(commands_of(fixture, async { lock.extend(&token, HOUR).await.unwrap() }).await, [renewal]);
    assert_eq!(commands_of(fixture, async { lock.release(&token).await.unwrap() }).await, [release]);
}

#[tokio::test]
async fn the_servers_own_commands_are_found_and_used() {
    let fixture = with_native_commands().await;
    assert_uses(&fixture, fixture.lock(), best_mode(&fixture)).await;
}

#[tokio::test]
async fn scripts_can_be_forced() {
    let fixture = with_native_commands().await;
    assert_uses(&fixture, forced(&fixture, LockMode::Lua), LockMode::Lua).await;
}

#[tokio::test]
async fn a_forced_mode_is_used_or_else_refused_before_a_lock_is_taken() {
    let fixture = with_native_commands().await;
    for mode in NATIVE {
        if has(&fixture, mode) {
            assert_uses(&fixture, forced(&fixture, mode), mode).await;
        } else {
            assert_fails(
                forced(&fixture, mode).acquire().await,
                ErrorKind::Refused,
                &format!("mode `{mode}`"),
            );
        }
        assert!(!fixture.is_held());
    }
    assert_fails("cas".parse::<LockMode>(), ErrorKind::Invalid, "use auto, cad");
}

#[tokio::test]
async fn an_acquire_is_one_script_and_forgotten_scripts_are_sent_again() {
    let fixture = with_native_commands().await;
    let guard = fixture.hold().await;
    fixture.server.call::<()>(&["SCRIPT", "FLUSH"]);
    guard.release().await.unwrap();
    fixture.hold().await.release().await.unwrap();

    let mut commands = commands_of(&fixture, async { fixture.hold().await.detach() }).await;
    commands.retain(|&command| command != "set");
    assert_eq!(commands, ["evalsha"]);
}
