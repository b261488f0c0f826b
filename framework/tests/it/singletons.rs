//! Jobs that hold a lock while they run.

use std::time::Duration;

use windlass::{Job, JobContext, JobResult, JobState, job};
use windlass_test_support::eventually;

use crate::fixture::{Fixture, HOUR, Journal, READY, note, numbered, start};

const LOCK: &str = "windlass:lock:{order:7}";

#[job(singleton = "order:{order}", retries = 0)]
async fn ship(order: u64, journal: &Journal, ctx: &JobContext) -> JobResult {
    let again =
        ctx.lock(format!("order:{order}")).try_acquire().await?.ok_or("the lock is not re-entrant")?;
    assert_eq!(Some(again.fence()), ctx.fence());
    again.release().await?;
    journal.note(ctx.fence().unwrap().to_string(), ctx);
    journal.releases.acquire().await?.forget();
    Ok(())
}

fn fences(fixture: &Fixture) -> Vec<u64> {
    fixture.labels().iter().filter_map(|label| label.parse().ok()).collect()
}

#[tokio::test]
async fn fifty_jobs_on_one_key_run_in_series_and_hold_up_no_others() {
    let fixture = Fixture::new().await;
    fixture.client.enqueue_many((0..50).flat_map(|_| [ship(7), note("other".into())])).await.unwrap();
    let _worker = start(fixture.worker().handler::<ShipJob>().concurrency(2));
    fixture.done(50).await;
    fixture.started(51).await;
    assert_eq!((fences(&fixture).len(), fixture.stats().await.waiting), (1, 49));
    assert!(fixture.client.lock("order:7").try_acquire().await.unwrap().is_none());

    fixture.journal.releases.add_permits(50);
    assert_eq!(fixture.done(100).await.totals.failed, 0);
    assert!(fences(&fixture).len() == 50 && fences(&fixture).is_sorted_by(|earlier, later| earlier < later));
    fixture.assert_nothing_is_left();
}

#[tokio::test]
async fn a_job_whose_lock_is_busy_keeps_its_turn_and_spends_no_attempt_or_slot() {
    let fixture = Fixture::new().await;
    let guard = fixture.client.lock("order:7").try_acquire().await.unwrap().unwrap();
    let (first, second) = (fixture.enqueue(ship(7)).await, fixture.enqueue(ship(7)).await);
    let _worker = start(fixture.worker().handler::<ShipJob>().concurrency(1));
    assert_eq!(fixture.job_when(&first, JobState::Scheduled).await.attempts, 0);
    fixture.enqueue(note("other".into())).await;
    fixture.done(1).await;
    assert_eq!(fixture.job(&second).await.unwrap().state, JobState::Waiting);

    fixture.journal.releases.add_permits(2);
    guard.release().await.unwrap();
    fixture.done(3).await;
    assert!(
        fixture.starts()[1..].iter().map(|start| (&start.id, start.attempt)).eq([(&first, 1), (&second, 1)])
    );
}

#[tokio::test]
async fn the_lock_keeps_out_the_same_key_in_another_queue() {
    let fixture = Fixture::new().await;
    let _worker = start(fixture.worker().handler::<ShipJob>().queue("default").queue("other"));
    fixture.enqueue(ship(7)).await;
    fixture.started(1).await;
    let elsewhere = fixture.enqueue(ship(7).queue("other")).await;
    fixture.job_when(&elsewhere, JobState::Scheduled).await;
    assert_eq!(fixture.starts().len(), 1);
    fixture.journal.releases.add_permits(2);
    assert_eq!(fixture.started(2).await[1].id, elsewhere);
}

#[tokio::test]
async fn a_run_that_loses_its_lock_is_cancelled_and_repeated_for_free_with_a_higher_fence() {
    let fixture = Fixture::new().await;
    let _worker = start(fixture.worker().handler::<ShipJob>().lease(Duration::from_secs(2)));
    fixture.enqueue(ship(7)).await;
    fixture.started(1).await;
    assert_eq!(fixture.server.call::<u64>(&["DEL", LOCK]), 1);
    assert_eq!(fixture.started(2).await[1].attempt, 1);
    assert!(fences(&fixture)[0] < fences(&fixture)[1]);
}

#[job(singleton, retries = 0)]
async fn explode() {
    panic!("with the lock held");
}

#[tokio::test]
async fn a_panic_a_timeout_or_a_shutdown_leaves_no_lock() {
    let fixture = Fixture::new().await;
    let worker = fixture.worker().handler::<ShipJob>().handler::<ExplodeJob>();
    let worker = start(worker.grace(Duration::ZERO));
    let locks = || {
        [LOCK, "windlass:lock:{explode}"]
            .into_iter()
            .filter(|key| fixture.server.call(&["EXISTS", key]))
            .count()
    };
    for job in [explode(), ship(7).timeout(Duration::from_millis(50))] {
        fixture.job_when(&fixture.enqueue(job).await, JobState::Dead).await;
        assert_eq!(locks(), 0);
    }
    fixture.enqueue(ship(7)).await;
    eventually("it holds the lock", async || locks() == 1).await;
    worker.stop().await;
    assert_eq!((locks(), fixture.stats().await.ready), (0, 1));
}

#[job(singleton(key = "{account}", ordered), backoff = "1ms")]
async fn post(_account: String, label: String, journal: &Journal, ctx: &JobContext) -> JobResult {
    journal.note(&label, ctx);
    if label == "flaky" && ctx.attempt() < 3 { Err("not yet".into()) } else { Ok(()) }
}

#[tokio::test]
async fn an_ordered_job_blocks_its_key_through_its_retries() {
    let fixture = Fixture::new().await;
    fixture
        .client
        .enqueue_many(["first", "flaky", "last"].map(|label| post(String::new(), label.into())))
        .await
        .unwrap();
    let _worker = start(fixture.worker().handler::<PostJob>());
    fixture.done(3).await;
    assert_eq!(fixture.labels(), ["first", "flaky", "flaky", "flaky", "last"]);
    fixture.assert_nothing_is_left();
}

#[tokio::test]
async fn deleting_an_ordered_job_that_awaits_its_retry_unblocks_its_key() {
    let fixture = Fixture::new().await;
    let flaky = fixture.enqueue(post("a".into(), "flaky".into()).backoff(HOUR)).await;
    fixture.enqueue(post("a".into(), "next".into())).await;
    let _worker = start(fixture.worker().handler::<PostJob>());
    fixture.job_when(&flaky, JobState::Scheduled).await;
    assert_eq!(fixture.stats().await.waiting, 1);
    fixture.client.admin().delete(&flaky).await.unwrap();
    fixture.done(1).await;
    fixture.assert_nothing_is_left();
}

#[tokio::test]
async fn raw_jobs_keep_their_order_although_another_worker_read_the_first_of_them() {
    let fixture = Fixture::new().await;
    for (number, label) in numbered(200).enumerate() {
        let args = serde_json::json!({"account": "a", "label": label});
        match number % 2 {
            0 => drop(fixture.enqueue(Job::raw("post", args)).await),
            _ => fixture.xadd(&["job", "post", "args", &args.to_string()]),
        }
    }
    fixture.server.call::<()>(&[
        "XREADGROUP",
        "GROUP",
        "workers",
        "slow",
        "COUNT",
        "5",
        "STREAMS",
        READY,
        ">",
    ]);
    let _workers = [(); 3].map(|()| start(fixture.worker().handler::<PostJob>().concurrency(4).lease(HOUR)));
    fixture.done(200).await;
    assert_eq!(fixture.labels(), numbered(200).collect::<Vec<_>>());
}
