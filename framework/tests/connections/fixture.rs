use std::fmt::Debug;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::Semaphore;
use windlass::{Client, ClientBuilder, Error, ErrorKind, JobResult, StopHandle, Worker, WorkerBuilder, job};
use windlass_test_support::{Server, eventually};

pub(crate) const HOUR: Duration = Duration::from_secs(3600);
pub(crate) const META: &str = "windlass:{default}:meta";
pub(crate) const READY: &str = "windlass:{default}:ready";

pub(crate) struct Journal {
    labels: Mutex<Vec<String>>,
    /// Each permit lets one `hold` job end.
    pub(crate) releases: Semaphore,
}

#[job]
pub(crate) async fn note(label: String, journal: &Journal) {
    journal.labels.lock().unwrap().push(label);
}

#[job]
pub(crate) async fn hold(journal: &Journal) -> JobResult {
    journal.labels.lock().unwrap().push("held".into());
    journal.releases.acquire().await?.forget();
    Ok(())
}

/// A client, and a worker on it.
pub(crate) struct App {
    pub(crate) client: Client,
    pub(crate) journal: Arc<Journal>,
    worker: StopHandle,
}

impl App {
    pub(crate) async fn start(client: ClientBuilder) -> Self {
        Self::with(client, |worker| worker).await
    }

    pub(crate) async fn with(
        client: ClientBuilder,
        adjust: impl FnOnce(WorkerBuilder) -> WorkerBuilder,
    ) -> Self {
        let client = client.connect().await.unwrap();
        let journal = Arc::new(Journal { labels: Mutex::default(), releases: Semaphore::new(0) });
        let worker = adjust(Worker::builder(client.clone()).state(journal.clone())).build().unwrap();
        let app = Self { client, journal, worker: worker.stop_handle() };
        tokio::spawn(worker.run());
        app
    }

    pub(crate) fn labels(&self) -> Vec<String> {
        self.journal.labels.lock().unwrap().clone()
    }

    pub(crate) async fn started(&self, label: &str) {
        eventually(&format!("{label:?} starts"), async || self.labels().iter().any(|seen| seen == label))
            .await;
    }

    pub(crate) async fn runs(&self, label: &str) {
        self.client.enqueue(note(label.into())).await.unwrap();
        self.started(label).await;
    }

    pub(crate) async fn done(&self, jobs: u64) {
        let admin = self.client.admin();
        let are_done =
            async || admin.queue_stats("default").await.is_ok_and(|stats| stats.totals.done == jobs);
        eventually(&format!("{jobs} jobs are done"), are_done).await;
    }

    /// Uses each kind of connection: the shared one, a blocking read, that of locks, and Pub/Sub on `primary`.
    pub(crate) async fn works_on(&self, primary: &Server) {
        self.runs("works").await;
        self.client.lock("default").run(async |_| ()).await.unwrap();
        listens(primary).await;
    }
}

impl Drop for App {
    fn drop(&mut self) {
        self.worker.stop_now();
    }
}

/// A client that would outwait the test if it waited for a silent server.
pub(crate) fn patient(url: String) -> ClientBuilder {
    Client::builder(url).timeout(Duration::from_secs(300)).lock_ttl(HOUR)
}

pub(crate) async fn listens(server: &Server) {
    let listeners = || server.call::<(String, u64)>(&["PUBSUB", "NUMSUB", "windlass:{default}:wake"]).1;
    eventually("the worker listens on the primary", async || listeners() > 0).await;
}

pub(crate) async fn replica_of(primary: &Server, options: &[&str]) -> Server {
    primary.call::<()>(&["CONFIG", "SET", "repl-diskless-sync-delay", "0"]);
    let replica = Server::with_config(&format!("replicaof 127.0.0.1 {}\n", primary.port()), options).await;
    eventually("the replica is linked", async || replica.replicates(primary)).await;
    replica
}

/// No error may show the password that these tests use.
#[track_caller]
pub(crate) fn assert_fails<T: Debug>(outcome: Result<T, Error>, kind: ErrorKind, cause: &str) {
    let error = outcome.unwrap_err();
    let shown = format!("{error:?}");
    let has_cause = error.to_string().to_lowercase().contains(&cause.to_lowercase());
    assert!(error.kind() == kind && has_cause && !shown.contains("s3cret"), "wanted {cause:?} in {shown}");
}
