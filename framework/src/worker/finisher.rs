//! Records the outcomes of runs in batches, however long Redis takes to come back. Until then their jobs
//! stay held, and so keep their leases.

use std::convert::Infallible;
use std::sync::Arc;

use super::outcome::Verdict;
use super::retrier::{Retrier, Throttle};
use super::served::ServedQueue;
use super::slots::Finished;
use crate::job::Serial;
use crate::store::{Claim, Completion, QueueStore, Step};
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
    completions: Batches<(Claim, &'a Completion)>,
    steps: Batches<(Claim, &'a Step)>,
}

/// Each is as much as one script may move.
struct Batches<T> {
    all: Vec<Vec<T>>,
    /// The jobs and the bytes in the last.
    load: (usize, usize),
}

impl<T> Default for Batches<T> {
    fn default() -> Self {
        Self { all: Vec::new(), load: (0, 0) }
    }
}

impl<T> Batches<T> {
    fn push(&mut self, item: T, jobs: usize, bytes: usize) {
        match self.all.last_mut() {
            Some(batch) if self.load.0 + jobs <= SETTLE_BATCH && self.load.1 < SETTLE_BYTES => {
                batch.push(item)
            }
            _ => {
                self.all.push(vec![item]);
                self.load = (0, 0);
            }
        }
        self.load = (self.load.0 + jobs, self.load.1 + bytes);
    }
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
        let Sorted { mut done, mut done_with_keys, completions, steps } = self.sort_out(finished);
        for batch in by_lane(&mut done, QueueStore::ACK_BATCH) {
            self.until_answered(|| store.ack(batch[0].lane, batch)).await;
        }
        for batch in by_lane(&mut done_with_keys, SETTLE_BATCH) {
            self.until_answered(|| store.ack_holders(&process.consumer, batch[0].lane, batch)).await;
        }
        for batch in &completions.all {
            self.until_answered(|| store.complete(&process.consumer, batch)).await;
        }
        self.save_last_progress(finished).await;
        for batch in &steps.all {
            self.warn_of_unhandled(batch);
            self.until_answered(|| store.settle(&process.consumer, batch)).await;
        }
    }

    /// No heartbeat follows the end of a run, and its job may be on show for days.
    async fn save_last_progress(&self, finished: &[Finished]) {
        let ServedQueue { store, process, holdings, .. } = self.queue;
        let unsaved = |(ticket, _): &Finished| {
            let held = &holdings.lock()[*ticket];
            Some((held.claim, held.context.take_progress()?))
        };
        let living_on = finished.iter().filter(|(_, verdict)| matches!(verdict, Verdict::Next(_)));
        let progress: Vec<_> = living_on.filter_map(unsaved).collect();
        // Tried once, because it must not hold up the outcomes, as it would at `maxmemory`.
        if let Err(error) = store.save_progress(&process.consumer, &progress).await {
            tracing::debug!(%error, "could not save the last progress of jobs");
        }
    }

    fn sort_out<'f>(&self, finished: &'f [Finished]) -> Sorted<'f> {
        let holdings = self.queue.holdings.lock();
        let mut sorted = Sorted::default();
        for (ticket, verdict) in finished {
            let held = &holdings[*ticket];
            match verdict {
                Verdict::Done if held.holds_keys => sorted.done_with_keys.push(held.claim),
                Verdict::Done => sorted.done.push(held.claim),
                Verdict::Completed(completion) => {
                    let Completion { outcome, follow_ups, .. } = &**completion;
                    let more: usize = follow_ups.iter().map(|(_, job)| job.envelope.len()).sum();
                    sorted.completions.push(
                        (held.claim, completion),
                        1 + follow_ups.len(),
                        held.bytes + outcome.len() + more,
                    );
                }
                Verdict::Next(step) => sorted.steps.push((held.claim, step), 1, held.bytes),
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
