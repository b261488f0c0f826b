//! Records the outcomes of runs in batches, however long Redis takes to come back. Until then their jobs
//! stay held, and so keep their leases.

use std::convert::Infallible;
use std::sync::Arc;

use super::outcome::Verdict;
use super::retrier::{Retrier, Throttle};
use super::served::ServedQueue;
use super::slots::Finished;
use crate::job::Serial;
use crate::store::{Claim, QueueStore, Step};
use crate::{Error, JobId};

/// One script moves at most this many jobs, and about this many bytes.
const SETTLE_BATCH: usize = 128;
const SETTLE_BYTES: usize = 2 * 1024 * 1024;

pub(super) async fn run(queue: Arc<ServedQueue>) -> Infallible {
    let retrier = Retrier::new(&queue.process.outage, "record the outcomes of jobs");
    let mut finisher = Finisher { queue: &queue, retrier, unhandled_warnings: Throttle::default() };
    loop {
        let finished = queue.slots.take_finished().await;
        finisher.record(&finished).await;
        queue.holdings.release(finished.into_iter().map(|(ticket, _)| ticket));
        queue.slots.room.notify_one();
    }
}

type Steps<'a> = Vec<(Claim, &'a Step)>;

struct Finisher<'a> {
    queue: &'a ServedQueue,
    retrier: Retrier<'a>,
    unhandled_warnings: Throttle,
}

impl Finisher<'_> {
    async fn record(&mut self, finished: &[Finished]) {
        let ServedQueue { store, process, .. } = self.queue;
        let (mut done, step_batches) = self.sort_out(finished);
        done.sort_unstable();
        for batch in
            done.chunk_by(|a, b| a.lane == b.lane).flat_map(|lane| lane.chunks(QueueStore::ACK_BATCH))
        {
            self.until_answered(|| store.ack(batch[0].lane, batch)).await;
        }
        for batch in &step_batches {
            self.warn_of_unhandled(batch);
            self.until_answered(|| store.settle(&process.consumer, batch)).await;
        }
    }

    fn sort_out<'f>(&self, finished: &'f [Finished]) -> (Vec<Claim>, Vec<Steps<'f>>) {
        let holdings = self.queue.holdings.lock();
        let (mut done, mut batches, mut bytes) =
            (Vec::with_capacity(finished.len()), Vec::<Vec<_>>::new(), 0);
        for (ticket, verdict) in finished {
            let held = &holdings[*ticket];
            match verdict {
                Verdict::Done => done.push(held.claim),
                Verdict::Next(step) => {
                    if batches.last().is_none_or(|batch| batch.len() == SETTLE_BATCH || bytes > SETTLE_BYTES)
                    {
                        batches.push(Vec::new());
                        bytes = 0;
                    }
                    bytes += held.bytes;
                    batches.last_mut().into_iter().for_each(|batch| batch.push((held.claim, &**step)));
                }
                Verdict::Nothing => {}
            }
        }
        (done, batches)
    }

    async fn until_answered<F>(&mut self, send: impl Fn() -> F)
    where
        F: Future<Output = Result<Vec<Serial>, Error>>,
    {
        let drops_before = self.queue.store.dropped_connections();
        let lost = loop {
            if let Some(lost) = self.retrier.check(send().await).await {
                break lost;
            }
        };
        // A resend finds the jobs gone if the first send went through, and that is no loss.
        if let Some(&first) = lost.first()
            && self.queue.store.dropped_connections() == drops_before
        {
            let (jobs, first) = (lost.len(), self.id(first));
            tracing::warn!(jobs, %first, "outcomes were refused, because this worker no longer owned the jobs");
        }
    }

    fn warn_of_unhandled(&mut self, batch: &[(Claim, &Step)]) {
        for (claim, step) in batch {
            if let Step::Defer(failure) | Step::Leave(failure) = step
                && self.unhandled_warnings.allows()
            {
                let (id, reason) = (self.id(claim.serial), &failure.message);
                tracing::warn!(%id, reason, "job waits for a newer worker; any like it go unlogged for 10s");
            }
        }
    }

    fn id(&self, serial: Serial) -> JobId {
        JobId::new(serial, self.queue.store.name().clone())
    }
}
