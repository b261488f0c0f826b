use driver_common::{Payload, Producer};
use redis::aio::MultiplexedConnection;

use crate::{DELAYED, STREAM};

#[derive(Clone)]
pub(crate) struct BareLoop(pub(crate) MultiplexedConnection);

impl Producer for BareLoop {
    async fn enqueue(&mut self, job: Payload) {
        self.enqueue_many(vec![job]).await;
    }

    async fn enqueue_many(&mut self, jobs: Vec<Payload>) {
        let mut pipeline = redis::pipe();
        for job in &jobs {
            pipeline.cmd("XADD").arg(STREAM).arg("*").arg("d").arg(encode(job));
        }
        pipeline.exec_async(&mut self.0).await.expect("enqueue");
    }

    async fn schedule_many(&mut self, jobs: Vec<Payload>) {
        let mut add = redis::cmd("ZADD");
        add.arg(DELAYED);
        for job in &jobs {
            add.arg(job.due_ms()).arg(encode(job));
        }
        add.exec_async(&mut self.0).await.expect("schedule");
    }
}

fn encode(job: &Payload) -> Vec<u8> {
    serde_json::to_vec(job).expect("a payload is plain data")
}
