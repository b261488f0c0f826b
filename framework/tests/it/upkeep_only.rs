//! A worker that runs no jobs.

use windlass::Worker;
use windlass_test_support::eventually;

use crate::fixture::{Fixture, HOUR, NoteJob, note, start};
use crate::schedules::QUEUE;

#[tokio::test]
async fn it_needs_no_state_and_promotes_the_jobs_of_a_queue_that_appears_later() {
    let fixture = Fixture::new().await;
    let worker = start(Worker::builder(fixture.client.clone()).handler::<NoteJob>().upkeep_only());
    let has_opened = async || fixture.client.admin().queues().await.unwrap() == ["default"];
    eventually("it has opened its handler's queue", has_opened).await;

    fixture.enqueue(note("later".into()).queue(QUEUE).delay(HOUR)).await;
    fixture.server.advance_clock(QUEUE, HOUR);
    fixture.clock_when("the job is ready", |stats| stats.ready == 1).await;
    worker.stop().await;
    assert_eq!(fixture.server.calls("xreadgroup"), 0);
}
