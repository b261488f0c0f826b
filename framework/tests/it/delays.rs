use std::time::{Duration, SystemTime};

use windlass::{Client, JobState};
use windlass_test_support::eventually;

use crate::fixture::{Fixture, HOUR, READY, note, start};

const WAKE: &str = "windlass:{default}:wake";

#[tokio::test]
async fn no_job_starts_before_its_time() {
    let fixture = Fixture::new().await;
    let _worker = start(fixture.worker());
    let mut earliest = Vec::new();
    for number in 0..200 {
        let (now, delay) = (SystemTime::now(), Duration::from_micros(number * 737 + 1));
        let job = note(number.to_string());
        fixture.enqueue(if number % 2 == 0 { job.delay(delay) } else { job.at(now + delay) }).await;
        earliest.push(now + delay);
    }
    for start in fixture.started(200).await {
        let earliest = earliest[start.label.parse::<usize>().unwrap()];
        assert!(earliest <= start.scheduled_for && start.scheduled_for <= start.at, "{start:?}");
    }
}

#[tokio::test]
async fn delayed_jobs_run_in_the_order_of_their_times_on_the_clock_of_redis() {
    let fixture = Fixture::new().await;
    let last = fixture.enqueue(note("week".into()).delay(168 * HOUR)).await;
    fixture.enqueue(note("three days".into()).delay(72 * HOUR)).await;
    fixture.enqueue(note("one day".into()).at(SystemTime::now() + 24 * HOUR)).await;
    fixture.enqueue(note("past".into()).at(SystemTime::UNIX_EPOCH)).await;
    let stats = fixture.stats().await;
    assert_eq!((stats.ready, stats.scheduled), (1, 3));

    let _worker = start(fixture.worker().concurrency(1));
    fixture.server.advance_clock("default", 73 * HOUR);
    fixture.done(3).await;
    assert_eq!(fixture.labels(), ["past", "one day", "three days"]);
    assert_eq!(fixture.job(&last).await.unwrap().state, JobState::Scheduled);
}

#[tokio::test]
async fn only_a_job_that_is_due_before_all_others_wakes_the_workers() {
    let fixture = Fixture::new().await;
    let primary = fixture.server.primary_of(READY);
    for (hours, wake_ups) in [(5, 1), (6, 0), (4, 1)] {
        let mut connection = primary.connection();
        let mut listener = connection.as_pubsub();
        listener.subscribe(WAKE).unwrap();
        fixture.enqueue(note("x".into()).delay(hours * HOUR)).await;
        primary.call::<()>(&["PUBLISH", WAKE, "end"]);
        let heard = std::iter::repeat_with(|| listener.get_message().unwrap());
        assert_eq!(heard.take_while(|message| message.get_payload_bytes() != b"end").count(), wake_ups);
    }
    let _worker = start(fixture.worker());
    let listeners = || fixture.server.call::<(String, u64)>(&["PUBSUB", "NUMSUB", WAKE]).1;
    eventually("the worker listens", async || listeners() == 1).await;
}

#[tokio::test]
async fn a_worker_does_not_poll_for_a_distant_job() {
    let fixture = Fixture::new().await;
    fixture.enqueue(note("x".into()).delay(HOUR)).await;
    let _worker = start(fixture.worker());
    // Each read blocks for half a second, and so is this test's clock.
    let reads =
        async |count| eventually("reads go by", async || fixture.server.calls("xreadgroup") >= count).await;
    reads(2).await;
    let before = fixture.server.calls("evalsha");
    reads(6).await;
    let scripts = fixture.server.calls("evalsha") - before;
    assert!(scripts < 10, "{scripts} scripts in about two seconds");
}

#[tokio::test]
async fn a_delayed_job_runs_even_if_every_wake_up_is_lost() {
    let mut fixture = Fixture::new().await;
    fixture.server.call::<()>(&["ACL", "SETUSER", "deaf", "on", "nopass", "~*", "+@all", "resetchannels"]);
    fixture.client = Client::builder(fixture.server.url()).username("deaf").connect().await.unwrap();
    let _worker = start(fixture.worker());
    fixture.enqueue(note("first".into())).await;
    fixture.done(1).await;
    fixture.enqueue(note("second".into()).delay(Duration::from_millis(50))).await;
    assert_eq!(fixture.started(2).await[1].label, "second");
}
