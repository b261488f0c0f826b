//! The work that any process does for a queue, whoever owns its jobs.

use std::time::Duration;

use super::{Lane, QueueStore, scripts};
use crate::Error;
use crate::job::time::{MAX_SPAN, ceil_ms};

/// How long dead jobs are kept, and how many.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Retention {
    pub(crate) age: Duration,
    pub(crate) count: u64,
}

impl Retention {
    fn args(self) -> (u64, u64) {
        (ceil_ms(self.age.min(MAX_SPAN)), self.count)
    }
}

/// What upkeep a queue needs.
pub(crate) struct Survey {
    /// Real time on the clock of Redis.
    pub(crate) now_ms: u64,
    /// Changes when Redis loses the queue.
    pub(crate) created_ms: u64,
    pub(crate) next_due: Option<Duration>,
    pub(crate) lanes_with_running_jobs: Vec<Lane>,
    pub(crate) suspects_wait: bool,
    pub(crate) must_evict: bool,
}

impl QueueStore {
    pub(crate) async fn survey(&self, retention: Retention) -> Result<Survey, Error> {
        let (now_ms, created_ms, micros, busy, suspects_wait, must_evict): (
            _,
            _,
            Option<u64>,
            Vec<String>,
            _,
            _,
        ) = self.run(self.call(&scripts::SURVEY).arg(retention.args())).await?;
        let is_busy = |lane: &Lane| busy.iter().any(|name| name == lane.name());
        let lanes_with_running_jobs = Lane::ALL.into_iter().filter(is_busy).collect();
        let next_due = micros.map(Duration::from_micros);
        Ok(Survey { now_ms, created_ms, next_due, lanes_with_running_jobs, suspects_wait, must_evict })
    }

    /// Makes a batch of due jobs ready. Gives how long it is until the next one is due.
    pub(crate) async fn promote(&self) -> Result<Option<Duration>, Error> {
        Ok(self.run::<Option<u64>>(&self.call(&scripts::PROMOTE)).await?.map(Duration::from_micros))
    }

    /// Deletes a batch of the dead jobs that are past their retention. Gives how many.
    pub(crate) async fn evict(&self, retention: Retention) -> Result<u64, Error> {
        self.run(self.call(&scripts::EVICT).arg(retention.args())).await
    }

    /// Removes consumers that hold nothing and have been idle for `idle`, and old receipts.
    pub(crate) async fn tidy(&self, idle: Duration) -> Result<(), Error> {
        while self.run(self.call(&scripts::TIDY).arg(ceil_ms(idle))).await? {}
        Ok(())
    }

    /// Forgets the jobs whose entry was deleted by hand. Gives how many.
    pub(crate) async fn forget_deleted(&self) -> Result<u64, Error> {
        let (mut next, mut total) = (Some("0".to_owned()), 0);
        while let Some(cursor) = next {
            let (cursor, forgotten): (_, u64) =
                self.run(self.call(&scripts::FORGET_DELETED).arg(cursor)).await?;
            (next, total) = (cursor, total + forgotten);
        }
        Ok(total)
    }
}
