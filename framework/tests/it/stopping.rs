use std::time::Duration;

use windlass::JobState;
use windlass_test_support::in_time;

use crate::fixture::{Fixture, HOUR, READY, hold, note, numbered, start};

#[tokio::test]
async fn a_stopping_worker_finishes_its_jobs_and_takes_no_more() {
    let fixture = Fixture::new().await;
    fixture.enqueue(hold("running".into())).await;
    let worker = start(fixture.worker().grace(HOUR));
    fixture.started(1).await;
    worker.handle.stop();
    fixture.enqueue(note("too late".into())).await;
    fixture.journal.releases.add_permits(1);
    worker.stop().await;

    let stats = fixture.stats().await;
    assert_eq!((stats.totals.done, stats.ready, stats.running), (1, 1, 0));
    assert_eq!(fixture.labels(), ["running"]);
    assert_eq!(fixture.server.call::<Vec<()>>(&["XINFO", "CONSUMERS", READY, "workers"]).len(), 0);
}

#[tokio::test]
async fn jobs_that_outlast_the_grace_go_back_to_the_front_for_free() {
    let fixture = Fixture::new().await;
    let handles = fixture.client.enqueue_many(numbered(300).map(hold)).await.unwrap();
    let worker = start(fixture.worker().concurrency(200).grace(Duration::from_millis(10)).lease(HOUR));
    fixture.started(200).await;
    worker.stop().await;

    let ready = fixture.list(JobState::Ready, 500).await;
    let mut expected: Vec<_> = handles.iter().map(|handle| handle.id()).collect();
    // Jobs that were fetched ahead go back first, without waiting for the grace.
    let fetched_ahead = ready.iter().position(|job| &job.id == expected[0]).unwrap();
    expected[..200 + fetched_ahead].rotate_right(fetched_ahead);
    assert!(ready.iter().map(|job| &job.id).eq(expected));
    assert!(ready.iter().all(|job| (job.attempts, job.crashes, job.errors.len()) == (0, 0, 0)));
}

#[tokio::test]
async fn stopping_now_or_dropping_the_run_skips_the_grace() {
    let fixture = Fixture::new().await;
    let id = fixture.enqueue(hold("x".into())).await;
    let worker = start(fixture.worker().grace(HOUR).lease(HOUR));
    fixture.started(1).await;
    worker.handle.stop_now();
    worker.stop().await;

    tokio::select! {
        ended = fixture.worker().grace(HOUR).lease(HOUR).build().unwrap().run() => panic!("{ended:?}"),
        _ = fixture.started(2) => {}
    }
    assert_eq!(fixture.job_when(&id, JobState::Ready).await.crashes, 0);
}

#[tokio::test]
async fn a_worker_stops_when_its_future_resolves_even_without_redis() {
    let mut fixture = Fixture::new().await;
    fixture.client = windlass::Client::connect(fixture.server.url()).await.unwrap();
    // It gets no job: one whose ack lost its reply to the kill would rightly keep it for the whole grace.
    let worker = fixture.worker().grace(HOUR).build().unwrap();
    let health = worker.health();
    let shutdown = async {
        windlass_test_support::eventually("it has reached Redis", async || health.readiness().is_ok()).await;
        fixture.server.primary_of_mut(READY).kill();
    };
    in_time("the worker stops", worker.run_until(shutdown)).await.unwrap();
}
