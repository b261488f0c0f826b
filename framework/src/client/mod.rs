//! Enqueueing.

mod batcher;
mod builder;
mod bulk;
mod handle;

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

pub use builder::ClientBuilder;
pub use bulk::EnqueueManyError;
pub use handle::JobHandle;
use parking_lot::RwLock;

use self::batcher::Batcher;
use crate::admin::Admin;
use crate::job::Serial;
use crate::store::Store;
use crate::{Error, Job, JobId};

/// A connection to Redis that enqueues jobs. Clones share it, and are cheap.
///
/// It reconnects by itself. Enqueues that run at the same time share round trips.
#[derive(Clone)]
pub struct Client(Arc<Shared>);

struct Shared {
    store: Store,
    max_payload: usize,
    batchers: RwLock<HashMap<Arc<str>, Arc<Batcher>>>,
}

impl Client {
    /// The most bytes that a job's arguments may take as JSON, unless the builder says otherwise.
    pub const DEFAULT_MAX_PAYLOAD: usize = 1024 * 1024;

    /// Connects with the default settings to `redis://[USER:PASSWORD@]HOST[:PORT][/DB]` or `unix:///PATH`.
    pub async fn connect(url: impl Into<String>) -> Result<Self, Error> {
        Self::builder(url).connect().await
    }

    /// Starts on a client with other settings than the defaults.
    pub fn builder(url: impl Into<String>) -> ClientBuilder {
        ClientBuilder::new(url.into())
    }

    /// Stores a job in Redis. After `Ok` it is never lost.
    ///
    /// A lost reply is answered by a resend, which makes no second job. After an error the job is not
    /// stored, unless the error's kind is [`OutcomeUnknown`](crate::ErrorKind::OutcomeUnknown). If this
    /// future is dropped midway, the job may still be stored.
    pub async fn enqueue<T>(&self, job: Job<T>) -> Result<JobHandle<T>, Error> {
        self.check(&job)?;
        let batcher = self.batcher(job.queue_name());
        let id = JobId::new(Serial::next(), batcher.queue_name().clone());
        batcher.submit(vec![job.seal(id.serial())]).await?;
        Ok(JobHandle::new(id))
    }

    /// Stores many jobs in few round trips, in order within each queue. Gives their handles in order.
    ///
    /// It is not atomic: the error says which jobs went in. An invalid job does not stop the others,
    /// and a failure of Redis stops those after it.
    pub async fn enqueue_many<T>(
        &self,
        jobs: impl IntoIterator<Item = Job<T>>,
    ) -> Result<Vec<JobHandle<T>>, EnqueueManyError<T>> {
        bulk::enqueue_many(self, jobs.into_iter()).await
    }

    /// Tells whether [`enqueue`](Self::enqueue) would find a job invalid, without asking Redis.
    pub fn check<T>(&self, job: &Job<T>) -> Result<(), Error> {
        job.check(self.0.max_payload)
    }

    /// Inspects and repairs queues and jobs.
    pub fn admin(&self) -> Admin {
        Admin::new(self.0.store.clone())
    }

    /// The host and port of Redis, or its socket. It is safe to print.
    pub fn address(&self) -> &str {
        self.0.store.address()
    }

    pub(crate) fn store(&self) -> &Store {
        &self.0.store
    }

    fn batcher(&self, queue: &str) -> Arc<Batcher> {
        if let Some(batcher) = self.0.batchers.read().get(queue) {
            return batcher.clone();
        }
        let mut batchers = self.0.batchers.write();
        batchers.entry(queue.into()).or_insert_with(|| Batcher::new(self.0.store.queue(queue))).clone()
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let namespace = self.0.store.namespace();
        f.debug_struct("Client").field("address", &self.address()).field("namespace", &namespace).finish()
    }
}
