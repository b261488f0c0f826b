//! Inspecting and repairing.

mod info;

use std::fmt;

use futures_util::future::try_join_all;
pub use info::{Cursor, JobInfo, JobPage, QueueStats, QueueTotals};

use crate::job::check_key_part;
use crate::store::{Repair, Store};
use crate::{Error, ErrorKind, JobId, JobState};

/// Inspects and repairs queues and jobs. [`Client::admin`](crate::Client::admin) gives one.
#[derive(Clone)]
pub struct Admin {
    store: Store,
}

impl Admin {
    pub(crate) fn new(store: Store) -> Self {
        Self { store }
    }

    /// Every queue that a client has enqueued to or a worker has served, by name.
    pub async fn queues(&self) -> Result<Vec<String>, Error> {
        self.store.queue_names().await
    }

    /// The counts of every queue, by name.
    pub async fn stats(&self) -> Result<Vec<QueueStats>, Error> {
        try_join_all(self.queues().await?.iter().map(|queue| self.queue_stats(queue))).await
    }

    /// The counts of one queue, which are all zero if it does not exist.
    pub async fn queue_stats(&self, queue: &str) -> Result<QueueStats, Error> {
        check_key_part("queue name", queue)?;
        let totals = ["done", "failed", "died", "recovered", "evicted", "duplicates", "data_losses"];
        let counts = self.store.queue(queue).counts(totals).await?;
        let [done, failed, died, recovered, evicted, duplicates, data_losses] = counts.totals;
        Ok(QueueStats {
            name: queue.into(),
            ready: counts.ready,
            running: counts.running,
            scheduled: counts.scheduled,
            waiting: counts.waiting,
            dead: counts.dead,
            paused: false,
            totals: QueueTotals { done, failed, died, recovered, evicted, duplicates, data_losses },
        })
    }

    /// One job, or `None` if it is done, was deleted or never existed.
    pub async fn job(&self, id: &JobId) -> Result<Option<JobInfo>, Error> {
        let queue = self.store.queue(id.queue());
        Ok(queue.show(id.serial()).await?.map(|job| JobInfo::new(job, queue.name())))
    }

    /// A page of a queue's jobs in one state: dead ones newest first, the others in the order of their turn.
    ///
    /// A page has at most `limit` jobs, and at most 500. It is shorter when they are large, so go on until
    /// [`next`](JobPage::next) is `None`. A job that moves meanwhile can be seen twice, or not at all.
    pub async fn jobs(
        &self,
        queue: &str,
        state: JobState,
        after: Option<&Cursor>,
        limit: usize,
    ) -> Result<JobPage, Error> {
        check_key_part("queue name", queue)?;
        let queue = self.store.queue(queue);
        let (jobs, next) = queue.list(state, after.map(|cursor| &cursor.0), limit).await?;
        let jobs = jobs.into_iter().map(|job| JobInfo::new(job, queue.name())).collect();
        Ok(JobPage { jobs, next: next.map(Cursor) })
    }

    /// Makes a dead or scheduled job due now. A dead one starts its retries afresh, keeps its errors, and
    /// takes its unique key again, which fails while another job has it.
    pub async fn retry(&self, id: &JobId) -> Result<(), Error> {
        let repair = self.store.queue(id.queue()).retry(id.serial()).await?;
        explain(repair, id, "only a dead or scheduled job can be retried")
    }

    /// Deletes a job in any state but running.
    pub async fn delete(&self, id: &JobId) -> Result<(), Error> {
        let repair = self.store.queue(id.queue()).delete(id.serial()).await?;
        explain(repair, id, "wait for the run to end, or stop its worker")
    }
}

fn explain(repair: Repair, id: &JobId, remedy: &str) -> Result<(), Error> {
    let (kind, message) = match repair {
        Repair::Done => return Ok(()),
        Repair::NoSuchJob => (
            ErrorKind::NotFound,
            format!("there is no job {id}: it is done, was deleted, or is in another namespace"),
        ),
        Repair::WrongState(state) => (ErrorKind::WrongState, format!("job {id} is {state}: {remedy}")),
        Repair::Duplicate(holder) => {
            let holder = JobId::new(holder, id.queue().into());
            (
                ErrorKind::WrongState,
                format!("job {holder} has the unique key of job {id}: retry once the key is free"),
            )
        }
    };
    Err(Error::new(kind, message))
}

impl fmt::Debug for Admin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Admin").field("address", &self.store.address()).finish_non_exhaustive()
    }
}
