//! The driver for BullMQ's own Rust crate.

use std::time::{Duration, UNIX_EPOCH};

use bullmq::options::RedisConnectionOptions;
use bullmq::types::RemoveOnFinish;
use bullmq::{BulkJob, Job, JobOptions, Queue, QueueOptions, Worker, WorkerOptions};
use driver_common::{Mode, Options, Payload, Producer, now_us};
use serde::Deserialize;

#[derive(Clone)]
struct Bullmq(Queue);

impl Producer for Bullmq {
    async fn enqueue(&mut self, job: Payload) {
        self.0.add("noop", job).await.expect("enqueue");
    }

    async fn enqueue_many(&mut self, jobs: Vec<Payload>) {
        let jobs = jobs.into_iter().map(|job| BulkJob::new("noop", job));
        self.0.add_bulk(jobs.collect()).await.expect("enqueue");
    }

    async fn schedule_many(&mut self, jobs: Vec<Payload>) {
        // BullMQ adds the delay to the timestamp, so fixing both gives an exact due time.
        let now_ms = now_us() / 1000;
        let jobs = jobs.into_iter().map(|job| {
            let timing = JobOptions::default()
                .timestamp(UNIX_EPOCH + Duration::from_millis(now_ms))
                .delay(Duration::from_millis(job.due_ms().saturating_sub(now_ms)));
            BulkJob::with_options("noop", job, timing)
        });
        self.0.add_bulk(jobs.collect()).await.expect("schedule");
    }
}

fn connection(options: &Options) -> RedisConnectionOptions {
    RedisConnectionOptions::new().url(options.redis_url())
}

async fn produce(options: &Options) {
    let config = QueueOptions::new().connection(connection(options));
    let queue = Queue::with_options("q", config).await.expect("connect");
    driver_common::produce(options, Bullmq(queue)).await;
}

async fn work(options: &Options) {
    let defaults = WorkerOptions::default();
    let config = WorkerOptions {
        connection: connection(options),
        concurrency: options.get("concurrency").unwrap_or(defaults.concurrency),
        remove_on_complete: options.flag("remove-on-complete").map(RemoveOnFinish::Bool),
        ..defaults
    };
    let handler = |job: Job, _cancellation| async move {
        driver_common::handle(Payload::deserialize(job.data())?).await;
        Ok(serde_json::Value::Null)
    };
    let worker = Worker::with_options("q", handler, config).await.expect("connect");
    // Events that nobody takes would count against the worker's memory.
    while worker.next_event().await.is_some() {}
}

fn main() {
    driver_common::run(&["concurrency", "remove-on-complete"], async |options| match options.mode {
        Mode::Work => work(options).await,
        _ => produce(options).await,
    });
}
