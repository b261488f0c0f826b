use windlass::JobState;

use crate::fixture::{Fixture, HOUR, READY, hold, note, numbered, start};

#[tokio::test]
async fn each_queue_has_its_own_slots() {
    let fixture = Fixture::new().await;
    fixture.client.enqueue_many(numbered(100).map(hold)).await.unwrap();
    let _worker = start(fixture.worker().queue_slots("default", 3).queue("other").concurrency(1));
    fixture.started(3).await;
    fixture.enqueue(note("other".into()).queue("other")).await;
    assert_eq!(fixture.started(4).await[3].label, "other");

    fixture.journal.releases.add_permits(2);
    fixture.started(6).await;
    fixture
        .stats_when("three run", |stats| (stats.totals.done, stats.running, stats.ready) == (2, 3, 95))
        .await;
    assert_eq!(fixture.starts().len(), 6);
}

#[tokio::test]
async fn jobs_that_were_fetched_behind_slow_ones_go_back_for_other_workers() {
    let fixture = Fixture::new().await;
    fixture.client.enqueue_many(numbered(5000).map(note).chain(numbered(100).map(hold))).await.unwrap();
    let _first = start(fixture.worker().concurrency(2).lease(HOUR));
    fixture.started(5002).await;
    fixture.stats_when("it holds only what it runs", |stats| (stats.running, stats.ready) == (2, 98)).await;

    let _second = start(fixture.worker().concurrency(98));
    fixture.started(5100).await;
    assert!(
        fixture.list(JobState::Running, 100).await.iter().all(|job| job.crashes == 0 && job.attempts == 0)
    );
}

#[tokio::test]
async fn acks_delete_exactly_the_jobs_that_are_done() {
    let fixture = Fixture::new().await;
    let job =
        |number: usize| if number % 400 == 250 { hold(number.to_string()) } else { note(number.to_string()) };
    fixture.client.enqueue_many((0..2000).map(job)).await.unwrap();
    let _worker = start(fixture.worker());
    let stats = fixture.done(1995).await;
    assert_eq!((stats.running, stats.ready, fixture.server.call::<u64>(&["XLEN", READY])), (5, 0, 5));
    assert!(fixture.server.calls("xtrim") > 0);

    fixture.journal.releases.add_permits(5);
    fixture.done(2000).await;
    fixture.assert_nothing_is_left();
}

#[tokio::test]
async fn acks_spare_the_entries_that_a_group_was_made_to_skip() {
    let fixture = Fixture::new().await;
    let skipped = fixture.enqueue(note("skipped".into())).await;
    fixture.server.call::<()>(&["XGROUP", "SETID", READY, "workers", "$"]);
    fixture.client.enqueue_many(numbered(500).map(note)).await.unwrap();
    let _worker = start(fixture.worker());
    fixture.done(500).await;
    assert!(fixture.job(&skipped).await.is_some());
}
