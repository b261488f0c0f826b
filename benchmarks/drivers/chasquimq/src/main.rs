//! The driver for chasquimq, which needs Redis 8.6 or later.

use chasquimq::{Consumer, ConsumerConfig, Job, ProducerConfig};
use driver_common::{Mode, Options, Payload, Producer};
use tokio_util::sync::CancellationToken;

#[derive(Clone)]
struct Chasquimq(chasquimq::Producer<Payload>);

impl Producer for Chasquimq {
    async fn enqueue(&mut self, job: Payload) {
        self.0.add(job).await.expect("enqueue");
    }

    async fn enqueue_many(&mut self, jobs: Vec<Payload>) {
        self.0.add_bulk(jobs).await.expect("enqueue");
    }

    async fn schedule_many(&mut self, jobs: Vec<Payload>) {
        for job in jobs {
            self.0.add_at(job.due(), job).await.expect("schedule");
        }
    }
}

async fn produce(options: &Options) {
    let defaults = ProducerConfig::default();
    let config = ProducerConfig {
        queue_name: "q".into(),
        pool_size: options.get("pool-size").unwrap_or(defaults.pool_size),
        ..defaults
    };
    let producer = chasquimq::Producer::connect(&options.redis_url(), config).await.expect("connect");
    driver_common::produce(options, Chasquimq(producer)).await;
}

async fn work(options: &Options) {
    let defaults = ConsumerConfig::default();
    let config = ConsumerConfig {
        queue_name: "q".into(),
        concurrency: options.get("concurrency").unwrap_or(defaults.concurrency),
        batch: options.get("batch").unwrap_or(defaults.batch),
        ack_batch: options.get("ack-batch").unwrap_or(defaults.ack_batch),
        events_enabled: options.flag("events").unwrap_or(defaults.events_enabled),
        ..defaults
    };
    let handler = |job: Job<Payload>| async move {
        driver_common::handle(job.payload).await;
        Ok(Default::default())
    };
    Consumer::new(options.redis_url(), config).run(handler, CancellationToken::new()).await.expect("work");
}

fn main() {
    let switches = ["pool-size", "concurrency", "batch", "ack-batch", "events"];
    driver_common::run(&switches, async |options| match options.mode {
        Mode::Work => work(options).await,
        _ => produce(options).await,
    });
}
