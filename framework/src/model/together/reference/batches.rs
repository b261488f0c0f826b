//! A batch counts each member once, and has one callback.

use super::{Content, Job, Model};
use crate::model::together::step::{BATCH_KEEP_HOURS, BATCHES, BatchNumber, Slot, Spec, Verb};
use crate::{BatchCounts, BatchState, ErrorKind};

pub(crate) struct Batch {
    pub(crate) key: u8,
    pub(crate) state: BatchState,
    pub(crate) was_cancelled: bool,
    pub(crate) counts: BatchCounts,
    pub(crate) added: u64,
    queues: Vec<Slot>,
    callback: Option<Spec>,
    /// Until when it is kept, once it has finished.
    pub(super) last_hour: Option<u64>,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Count {
    Done,
    Dead,
    Cancelled,
    Duplicates,
}

impl Model {
    /// Gives the batch that has the key.
    pub(crate) fn open(&mut self, number: BatchNumber, key: u8, callback: Option<Spec>) -> BatchNumber {
        if let Some((&existing, _)) = self.batches.iter().find(|(_, batch)| batch.key == key) {
            self.reach_if(true, "a batch was opened again");
            return existing;
        }
        let (state, counts, queues) = (BatchState::Open, BatchCounts::default(), Vec::new());
        let batch =
            Batch { key, state, was_cancelled: false, counts, added: 0, queues, callback, last_hour: None };
        self.batches.insert(number, batch);
        self.opened.push(number);
        number
    }

    pub(crate) fn add(
        &mut self,
        number: BatchNumber,
        by_member: bool,
        jobs: &[Spec],
    ) -> Result<(), ErrorKind> {
        let batch = self.batches.get_mut(&number).ok_or(ErrorKind::NotFound)?;
        let is_closed = batch.state == BatchState::Closed;
        if batch.was_cancelled || batch.state == BatchState::Finished || is_closed && !by_member {
            self.reach_if(is_closed, "a closed batch refused a job");
            return Err(ErrorKind::WrongState);
        }
        for spec in jobs {
            batch.counts.total += 1;
            batch.added += u64::from(!by_member);
            if !batch.queues.contains(&spec.queue) {
                batch.queues.push(spec.queue);
            }
        }
        self.reach_if(is_closed, "a member added to a closed batch");
        jobs.iter().for_each(|&spec| self.post_job(BATCHES, Job { batch: Some(number), ..Job::new(spec) }));
        Ok(())
    }

    /// Gives whether there is such a batch.
    pub(crate) fn end_batch(&mut self, number: BatchNumber, verb: Verb) -> bool {
        let Some(batch) = self.batches.get_mut(&number) else { return false };
        if verb == Verb::Delete {
            self.batches.remove(&number);
        } else if batch.state != BatchState::Finished {
            batch.state = BatchState::Closed;
            if verb == Verb::Cancel && !std::mem::replace(&mut batch.was_cancelled, true) {
                for queue in batch.queues.clone() {
                    self.post(BATCHES, queue, Content::Cancel(number));
                }
            }
            self.finish_batches("closing brought the callback");
        }
        true
    }

    pub(super) fn count(&mut self, number: BatchNumber, count: Count) {
        let Some(Batch { counts, state, .. }) = self.batches.get_mut(&number) else {
            return self.reach_if(true, "a count outlived its batch");
        };
        assert_ne!(*state, BatchState::Finished, "a member of batch {number} ended after its callback");
        *match count {
            Count::Done => &mut counts.done,
            Count::Dead => &mut counts.dead,
            Count::Cancelled => &mut counts.cancelled,
            Count::Duplicates => &mut counts.duplicates,
        } += 1;
        self.reach_if(true, &format!("a member was counted as {count:?}").to_lowercase());
    }

    /// It goes by where the members are, and Redis by its counts. Gives whether any batch finished.
    pub(super) fn finish_batches(&mut self, turn: &str) -> bool {
        let closed = self.batches.iter().filter(|(_, batch)| batch.state == BatchState::Closed);
        let finished: Vec<_> =
            closed.map(|(&number, _)| number).filter(|&number| !self.has_members(number)).collect();
        for number in &finished {
            let batch = self.batches.get_mut(number).unwrap();
            let BatchCounts { total, done, dead, cancelled, duplicates } = batch.counts;
            assert_eq!(total, done + dead + cancelled + duplicates, "the counts of batch {number}");
            (batch.state, batch.last_hour) = (BatchState::Finished, Some(self.hour + BATCH_KEEP_HOURS));
            if let Some(spec) = batch.callback {
                let callback = Job { counts: Some(batch.counts), ..Job::new(spec) };
                self.reach_if(true, turn);
                self.post_job(BATCHES, callback);
            }
        }
        !finished.is_empty()
    }

    fn has_members(&self, number: BatchNumber) -> bool {
        let is_about_one = |content| match content {
            Content::Job { batch, .. } => batch == Some(number),
            Content::Ended(batch, _) => batch == number,
            Content::Death(_) | Content::Cancel(_) => false,
        };
        self.jobs.values().any(|job| job.is_awaited && job.batch == Some(number))
            || self.parcels.iter().any(|parcel| !parcel.has_arrived && is_about_one(parcel.content))
    }
}
