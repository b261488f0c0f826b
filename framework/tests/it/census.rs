//! The lists of workers and locks, and the signals in a queue's stats.

use std::time::Duration;

use windlass::Schedule;
use windlass_test_support::eventually;

use crate::fixture::{Fixture, HOUR, hold, note, start};

#[tokio::test]
async fn a_worker_is_listed_with_its_running_jobs_until_it_stops() {
    let it = Fixture::new().await;
    let admin = it.client.admin();
    let worker = it.worker().concurrency(3).version("abc123").build().unwrap();
    let (health, stop) = (worker.health(), worker.stop_handle());
    assert!(health.readiness().is_err() && health.liveness().is_ok());
    let running = tokio::spawn(worker.run());
    let id = it.enqueue(hold("held".into())).await;
    eventually("it is ready and busy", async || health.readiness().is_ok() && health.running() == 1).await;

    let [listed] = &admin.workers().await.unwrap()[..] else { panic!("one worker") };
    assert_eq!((listed.pid, &*listed.version), (std::process::id(), "abc123"));
    assert_eq!(listed.handlers, ["fail", "hold", "note"]);
    assert_eq!(
        (&*listed.queues[0].name, listed.queues[0].running, listed.queues[0].slots),
        ("default", 1, 3)
    );
    assert_eq!(it.job(&id).await.unwrap().worker.as_ref(), Some(&listed.id));

    stop.stop_now();
    assert!(health.readiness().is_err());
    running.await.unwrap().unwrap();
    assert!(admin.workers().await.unwrap().is_empty());
}

#[tokio::test]
async fn a_silent_worker_is_not_listed_and_the_next_one_forgets_it() {
    let it = Fixture::new().await;
    let key = "windlass:{#catalog}:workers";
    it.server.call::<()>(&["ZADD", key, "1", r#"{"id":"gone:1:0"}"#]);
    assert!(it.client.admin().workers().await.unwrap().is_empty());
    let worker = start(it.worker().upkeep_only());
    eventually("it is listed", async || it.client.admin().workers().await.unwrap().len() == 1).await;
    assert_eq!(it.server.call::<u64>(&["ZCARD", key]), 1);
    worker.stop().await;
}

#[tokio::test]
async fn held_locks_are_listed_by_name_without_their_tokens() {
    let it = Fixture::new().await;
    it.server.grant(&["+scan"]);
    let guard = it.client.lock("a{b}%:fence").ttl(HOUR).acquire().await.unwrap();
    it.client.lock("released").run(async |_| ()).await.unwrap();
    let (fence, token) = (guard.fence(), guard.detach());
    let held = it.client.admin().locks().await.unwrap();
    let [lock] = &held.locks[..] else { panic!("{held:?}") };
    assert_eq!((&*lock.name, lock.fence, held.is_complete), ("a{b}%:fence", Some(fence), true));
    assert!(!serde_json::to_string(&held).unwrap().contains(&token.to_string()));
}

#[tokio::test]
async fn with_no_worker_a_due_job_is_demand_and_a_tick_is_overdue() {
    let it = Fixture::new().await;
    it.enqueue(note("later".into()).delay(HOUR)).await;
    it.client
        .put_schedule("hourly", Schedule::cron("@every 1h").unwrap(), note("tick".into()))
        .await
        .unwrap();
    let stats = it.stats().await;
    assert!(
        (stats.demand(), stats.oldest_ready) == (0, None) && stats.tick_overdue < Some(HOUR),
        "{stats:?}"
    );

    it.server.advance_clock("default", 3 * HOUR);
    let stats = it.stats().await;
    assert!(stats.demand() == 1 && stats.tick_overdue >= Some(2 * HOUR), "{stats:?}");
    it.client.admin().pause("default").await.unwrap();
    assert_eq!(it.stats().await.demand(), 0);
}

#[tokio::test]
async fn the_oldest_ready_job_is_found_in_any_stream() {
    let it = Fixture::new().await;
    it.enqueue(note("new".into())).await;
    assert!(it.stats().await.oldest_ready.is_some_and(|age| age < HOUR));
    it.server.call::<()>(&["XADD", "windlass:{default}:ready:low", "1000-0", "job", "note"]);
    assert!(it.stats().await.oldest_ready > Some(Duration::from_secs(1_000_000_000)));
}
