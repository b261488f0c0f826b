use std::time::Duration;

use tokio::task::JoinSet;
use windlass::{Client, Job, JobId, JobInfo, JobState, QueueStats, Worker, WorkerBuilder};
use windlass_test_support::{Server, eventually_some};

/// A backoff for tests that expect a retry.
pub(crate) const AT_ONCE: Duration = Duration::from_millis(1);

/// A server with one worker on one queue.
pub(crate) struct Rig {
    _worker: JoinSet<()>,
    client: Client,
    queue: &'static str,
    pub(crate) server: Server,
}

impl Rig {
    pub(crate) async fn start(
        queue: &'static str,
        equip: impl FnOnce(WorkerBuilder) -> WorkerBuilder,
    ) -> Self {
        let server = Server::start().await;
        let client = Client::connect(&server.url()).await.unwrap();
        let worker = equip(Worker::builder(client.clone())).build().unwrap();
        let mut task = JoinSet::new();
        task.spawn(async { worker.run_until(std::future::pending::<()>()).await.unwrap() });
        Self { _worker: task, client, queue, server }
    }

    pub(crate) async fn enqueue(&self, job: Job<()>) -> JobId {
        self.client.enqueue(job).await.unwrap().id().clone()
    }

    /// Runs `job`, which must succeed.
    pub(crate) async fn run(&self, job: Job<()>) -> JobId {
        let id = self.enqueue(job).await;
        assert_eq!(self.drained().await.dead, 0, "{:?}", self.find(JobState::Dead, &id).await);
        id
    }

    /// Runs `job`, which must die at its first attempt, and gives the error.
    pub(crate) async fn permanent_error(&self, job: Job<()>) -> String {
        let id = self.enqueue(job.backoff(AT_ONCE).retries(1)).await;
        self.drained().await;
        let dead = self.find(JobState::Dead, &id).await.expect("the job is dead");
        assert_eq!(dead.attempts, 1);
        dead.errors[0].message.clone()
    }

    /// Waits until the job has failed and waits for a retry.
    pub(crate) async fn awaiting_retry(&self, id: &JobId) -> JobInfo {
        eventually_some("the job waits for a retry", async || self.find(JobState::Scheduled, id).await).await
    }

    /// Waits until every job has ended.
    pub(crate) async fn drained(&self) -> QueueStats {
        eventually_some("the queue drains", async || {
            let queues = self.client.admin().stats().await.unwrap();
            let queue = queues.into_iter().find(|queue| queue.name == self.queue)?;
            (queue.ready + queue.running + queue.scheduled == 0).then_some(queue)
        })
        .await
    }

    async fn find(&self, state: JobState, id: &JobId) -> Option<JobInfo> {
        let page = self.client.admin().jobs(self.queue, state, None, 100).await.unwrap();
        page.jobs.into_iter().find(|job| &job.id == id)
    }
}
