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

/// Outcomes, by the script that records them.
#[derive(Default)]
struct Sorted<'a> {
    done: Vec<Claim>,
    done_with_keys: Vec<Claim>,
    step_batches: Vec<Vec<(Claim, &'a Step)>>,
}

/// Batches of one lane each, in the order of their entries.
fn by_lane(claims: &mut [Claim], size: usize) -> Vec<&[Claim]> {
    claims.sort_unstable();
    claims.chunk_by(|a, b| a.lane == b.lane).flat_map(|lane| lane.chunks(size)).collect()
}

struct Finisher<'a> {
    queue: &'a ServedQueue,
    retrier: Retrier<'a>,
    unhandled_warnings: Throttle,
}

impl Finisher<'_> {
    async fn record(&mut self, finished: &[Finished]) {
        let ServedQueue { store, process, .. } = self.queue;
        let Sorted { mut done, mut done_with_keys, step_batches } = self.sort_out(finished);
        for batch in by_lane(&mut done, QueueStore::ACK_BATCH) {
            self.until_answered(|| store.ack(batch[0].lane, batch)).await;
        }
        for batch in by_lane(&mut done_with_keys, SETTLE_BATCH) {
            self.until_answered(|| store.ack_holders(&process.consumer, batch[0].lane, batch)).await;
        }
        for batch in &step_batches {
            self.warn_of_unhandled(batch);
            self.until_answered(|| store.settle(&process.consumer, batch)).await;
        }
    }

    fn sort_out<'f>(&self, finished: &'f [Finished]) -> Sorted<'f> {
        let holdings = self.queue.holdings.lock();
        let (mut sorted, mut bytes) = (Sorted::default(), 0);
        for (ticket, verdict) in finished {
            let held = &holdings[*ticket];
            match verdict {
                Verdict::Done if held.holds_keys => sorted.done_with_keys.push(held.claim),
                Verdict::Done => sorted.done.push(held.claim),
                Verdict::Next(step) => {
                    match sorted.step_batches.last_mut() {
                        Some(batch) if batch.len() < SETTLE_BATCH && bytes < SETTLE_BYTES => {
                            batch.push((held.claim, step))
                        }
                        _ => {
                            sorted.step_batches.push(vec![(held.claim, step)]);
                            bytes = 0;
                        }
                    }
                    bytes += held.bytes;
                }
                Verdict::Nothing => {}
            }
        }
        sorted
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
