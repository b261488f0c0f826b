//! The driver for apalis with its Redis backend.

use std::time::Duration;

use apalis::prelude::*;
use apalis_redis::{Config, RedisStorage};
use driver_common::{Mode, Options, Payload, Producer};

#[derive(Clone)]
struct Apalis(RedisStorage<Payload>);

impl Producer for Apalis {
    async fn enqueue(&mut self, job: Payload) {
        self.0.push(job).await.expect("enqueue");
    }

    async fn enqueue_many(&mut self, jobs: Vec<Payload>) {
        self.0.push_bulk(jobs).await.expect("enqueue");
    }

    async fn schedule_many(&mut self, jobs: Vec<Payload>) {
        for job in jobs {
            let due = job.due();
            self.0.push_task(TaskBuilder::new(job).run_at_time(due).build()).await.expect("schedule");
        }
    }
}

async fn connect(options: &Options) -> RedisStorage<Payload> {
    // `persist_results` has no switch: with it off, jobs are never acknowledged.
    let mut config = Config::default().queue("q");
    if let Some(size) = options.get("batch-size") {
        config = config.batch_size(size);
    }
    if let Some(lock) = options.flag("lock-tasks") {
        config = config.lock_tasks(lock);
    }
    if let Some(emit) = options.flag("emit-events") {
        config = config.emit_events(emit);
    }
    RedisStorage::new(apalis_redis::connect(options.redis_url()).await.expect("connect")).with_config(config)
}

async fn handler(job: Payload) -> Result<(), BoxDynError> {
    driver_common::handle(job).await;
    Ok(())
}

async fn work(options: &Options) {
    let poll_interval = Duration::from_millis(options.require("poll-ms") as u64);
    WorkerBuilder::new(format!("worker-{}", std::process::id()))
        .backend(connect(options).await.poll_with_interval(poll_interval))
        .concurrency(options.require("concurrency"))
        .build(handler)
        .run()
        .await
        .expect("work");
}

fn main() {
    let switches = ["concurrency", "poll-ms", "batch-size", "lock-tasks", "emit-events"];
    driver_common::run(&switches, async |options| match options.mode {
        Mode::Work => work(options).await,
        _ => driver_common::produce(options, Apalis(connect(options).await)).await,
    });
}
