//! What an operator does to a queue at work. Each step prints the times from just before its calls.

use std::time::Duration;

use driver_common::{Payload, now_us};
use serde_json::json;
use tokio::time::sleep;
use windlass::{CancelOutcome, Client, JobContext, job};

use crate::QUEUE;

/// Long enough for handlers to start once their jobs are read.
const SETTLE: Duration = Duration::from_millis(100);

/// Is recorded twice: when it starts, and when it is told to stop.
#[job(queue = "q")]
async fn await_cancel(id: u64, ctx: &JobContext) {
    let mark = || driver_common::handle(Payload { id, t: 0, to: String::new(), body: String::new() });
    mark().await;
    ctx.cancelled().await;
    mark().await;
}

pub async fn pause(client: &Client, for_ms: u64) {
    let paused_us = now_us();
    client.admin().pause(QUEUE).await.expect("pause");
    sleep(Duration::from_millis(for_ms)).await;
    let resumed_us = now_us();
    client.admin().resume(QUEUE).await.expect("resume");
    println!("{}", json!({ "asked_us": [paused_us, resumed_us] }));
}

/// Enqueues `jobs` jobs, and once all are running, cancels one after another.
pub async fn cancel(client: &Client, jobs: u64) {
    let handles = client.enqueue_many((0..jobs).map(await_cancel)).await.expect("enqueue");
    while client.admin().queue_stats(QUEUE).await.expect("stats").running < jobs {
        sleep(SETTLE).await;
    }
    sleep(SETTLE).await;
    let mut asked_us = Vec::new();
    for handle in handles {
        asked_us.push(now_us());
        assert_eq!(handle.cancel().await.expect("cancel"), CancelOutcome::Running);
        // Spreads the calls over a whole period of the worker's heartbeat.
        sleep(Duration::from_millis(1000 / jobs)).await;
    }
    println!("{}", json!({ "asked_us": asked_us }));
}
