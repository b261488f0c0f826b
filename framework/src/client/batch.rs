//! Many jobs with one callback.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use super::Client;
use super::batcher::Load;
use crate::job::time::MAX_SPAN;
use crate::job::{Addressed, Serial, check_batch_key};
use crate::store::{BatchStore, Search};
use crate::{BatchInfo, Error, ErrorKind, Job, JobId};

const DEFAULT_KEEP: Duration = Duration::from_secs(24 * 3600);

impl Client {
    /// Starts on the batch that has this key, which is any text of 1 to 1,024 bytes.
    pub fn batch(&self, key: impl Into<String>) -> BatchBuilder {
        BatchBuilder { client: self.clone(), key: key.into(), callback: None, keep: DEFAULT_KEEP }
    }
}

/// The settings of a [`Batch`].
#[derive(Debug)]
#[must_use = "a batch does not exist until it is opened"]
pub struct BatchBuilder {
    client: Client,
    key: String,
    callback: Option<Job>,
    keep: Duration,
}

impl BatchBuilder {
    /// Enqueues this job, once, when the batch is closed and every member is done, dead or cancelled.
    /// It gets the [counts](crate::JobContext::batch_counts).
    pub fn on_done<T>(mut self, callback: Job<T>) -> Self {
        self.callback = Some(callback.erase());
        self
    }

    /// For how long the batch can be seen, and holds its key, once it has finished. The default is a day.
    pub fn keep(mut self, keep: Duration) -> Self {
        self.keep = keep;
        self
    }

    /// Creates the batch. If the key has one already, it gives that one, with the settings that it has.
    pub async fn open(self) -> Result<Batch, Error> {
        let Self { client, key, mut callback, keep } = self;
        check_batch_key(&key)?;
        // Any shorter, and a resent call could find the batch gone and open a second.
        if !(Duration::from_secs(1)..=MAX_SPAN).contains(&keep) {
            return Err(Error::invalid("a batch is kept for 1s to 100 years"));
        }
        callback.iter_mut().try_for_each(|callback| client.prepare(callback))?;
        let callback = callback.map(|callback| callback.address(None, Serial::next()));
        let BatchInfo { id, added, .. } =
            client.store().batches().open(&key, keep, callback.as_ref()).await?;
        Ok(Batch { client, id, added, is_member: false })
    }
}

/// A set of jobs, in any queues, that is counted and cancelled as a whole. Dropping it does not close it.
#[derive(Clone)]
pub struct Batch {
    client: Client,
    id: Serial,
    added: u64,
    is_member: bool,
}

impl Batch {
    pub(crate) fn of_member(client: Client, id: Serial) -> Self {
        Self { client, id, added: 0, is_member: true }
    }

    /// How many jobs had been added from outside when this was opened. A producer that starts again after
    /// a crash skips that many.
    pub fn already_added(&self) -> usize {
        self.added.try_into().unwrap_or(usize::MAX)
    }

    /// Enqueues jobs as members, and gives their ids in order. Once the batch is closed, only members can add.
    ///
    /// One invalid job refuses them all. If Redis fails midway, the error says how many of the first went in.
    pub async fn add<T>(&self, jobs: impl IntoIterator<Item = Job<T>>) -> Result<Vec<JobId>, Error> {
        let mut jobs: Vec<_> = jobs.into_iter().map(Job::erase).collect();
        let mut ids = Vec::with_capacity(jobs.len());
        let outcome = self.add_all(&mut jobs, &mut ids).await;
        for (place, job) in jobs.iter().enumerate() {
            self.client.report(
                job,
                ids.get(place).map_or_else(|| Err(outcome.as_ref().expect_err("a job is left")), Ok),
            );
        }
        match outcome {
            Ok(()) => Ok(ids),
            Err(error) if ids.is_empty() => Err(error),
            Err(error) => Err(Error::new(
                error.kind(),
                format_args!(
                    "only the first {} of {} jobs are known to be in the batch: {error}",
                    ids.len(),
                    jobs.len()
                ),
            )),
        }
    }

    /// Says that no more jobs will come from outside. Closing it again does nothing.
    pub async fn close(&self) -> Result<(), Error> {
        self.client.store().batches().end(self.id, "close").await
    }

    /// Closes the batch to members too, and cancels those that have not ended. The callback still runs.
    pub async fn cancel(&self) -> Result<(), Error> {
        self.client.store().batches().end(self.id, "cancel").await
    }

    /// Its state and counts.
    pub async fn info(&self) -> Result<BatchInfo, Error> {
        self.client.store().batches().find(Search::Id(self.id)).await?.0.pop().ok_or_else(BatchStore::missing)
    }

    async fn add_all(&self, jobs: &mut [Job], ids: &mut Vec<JobId>) -> Result<(), Error> {
        for job in &mut *jobs {
            self.client.prepare(job)?;
        }
        let (mut chunk, mut chunk_ids, mut load) = (Vec::new(), Vec::new(), Load::default());
        for job in &*jobs {
            let id = JobId::new(Serial::next(), job.queue_name().into());
            let member = job.address(Some(self.id), id.serial());
            while !load.try_add(std::slice::from_ref(&member.1)) {
                self.add_at_once(&std::mem::take(&mut chunk)).await?;
                ids.append(&mut chunk_ids);
                load = Load::default();
            }
            chunk.push(member);
            chunk_ids.push(id);
        }
        if !chunk.is_empty() {
            self.add_at_once(&chunk).await?;
        }
        ids.append(&mut chunk_ids);
        Ok(())
    }

    async fn add_at_once(&self, jobs: &[Addressed]) -> Result<(), Error> {
        if !self.is_member {
            self.check_room(jobs).await?;
        }
        let (shared, batches) = (&self.client.0, self.client.store().batches());
        let mut sender = shared.senders.take();
        let last = batches.add(&mut sender, (self.id, self.is_member), jobs).await;
        shared.senders.give_back(sender);
        let last = last?;
        // Adders that forwarded side by side would each send the others' jobs too.
        let _turn = shared.forwarding.lock().await;
        // Only to their own queues, so that another that is out of reach does not hold up each add.
        batches.forward(Some(last), |target| jobs.iter().any(|(queue, _)| queue == target)).await;
        Ok(())
    }

    /// A member that is counted has to reach its queue, so `max_backlog` can only be asked beforehand.
    async fn check_room(&self, jobs: &[Addressed]) -> Result<(), Error> {
        let mut by_queue = BTreeMap::<&str, u64>::new();
        jobs.iter().for_each(|(queue, _)| *by_queue.entry(queue).or_default() += 1);
        for (queue, more) in by_queue {
            if let Some(limit) = self.client.store().queue(queue).max_backlog().await?
                && self.client.admin().queue_stats(queue).await?.unfinished() + more > limit
            {
                let remedy = "add fewer at a time as workers catch up, or raise the limit";
                return Err(Error::new(
                    ErrorKind::Full,
                    format_args!(
                        "queue {queue} has no room for {more} jobs under its max_backlog of {limit}: {remedy}"
                    ),
                ));
            }
        }
        Ok(())
    }
}

impl fmt::Debug for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Batch({})", self.id)
    }
}
