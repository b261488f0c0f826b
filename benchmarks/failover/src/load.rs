use std::time::Duration;

use tokio::task::JoinHandle;
use windlass::{Client, StopHandle, Worker, job};

const BETWEEN_JOBS: Duration = Duration::from_millis(5);

#[job]
async fn nothing() {}

/// A worker, and a producer that waits for each enqueue before it sends the next.
pub struct Load {
    producer: JoinHandle<()>,
    worker: StopHandle,
}

impl Load {
    pub async fn start(url: String) -> Self {
        let connect = async || Client::connect(&url).await.expect("connect");
        let worker = Worker::builder(connect().await).build().expect("build");
        let client = connect().await;
        let producer = tokio::spawn(async move {
            loop {
                // An enqueue fails when there has been no primary for the whole of its timeout.
                _ = client.enqueue(nothing()).await;
                tokio::time::sleep(BETWEEN_JOBS).await;
            }
        });
        let load = Self { producer, worker: worker.stop_handle() };
        tokio::spawn(worker.run());
        load
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        self.producer.abort();
        self.worker.stop_now();
    }
}
