use std::collections::BTreeMap;

use super::fault::odd_reply;
use super::link::Effect;
use super::{QueueStore, scripts};
use crate::Error;
use crate::job::{Due, NewJob, Serial};

pub(crate) type Duplicates = BTreeMap<Serial, Serial>;

/// An identity under which calls are numbered, so that Redis can tell a resend from a new call.
/// It must have one call in flight at a time, which `&mut` ensures.
pub(crate) struct Sender {
    id: Serial,
    calls: u64,
}

impl Sender {
    pub(crate) fn new() -> Self {
        Self { id: Serial::next(), calls: 0 }
    }
}

impl QueueStore {
    /// The most jobs that one [`enqueue`](Self::enqueue) may add.
    pub(crate) const ENQUEUE_BATCH: usize = 512;

    /// Adds all of `jobs` or none. Gives, for each that was a duplicate, the job that was there first.
    pub(crate) async fn enqueue(&self, sender: &mut Sender, jobs: &[NewJob]) -> Result<Duplicates, Error> {
        sender.calls += 1;
        let mut call = self.call(&scripts::ENQUEUE);
        call.arg(sender.id).arg(sender.calls);
        for job in jobs {
            match job.due {
                Some(Due::DelayMs(ms)) => call.arg("in").arg(ms).arg(&job.envelope),
                Some(Due::AtMs(ms)) => call.arg("at").arg(ms).arg(&job.envelope),
                None => call.arg(&job.envelope),
            };
        }
        let reply: Vec<u8> = self.run_as(Effect::Requested, &call).await?;
        let pair = |pair: &[u8]| {
            let (duplicate, first) = pair.split_at_checked(Serial::LENGTH)?;
            Serial::parse(duplicate).zip(Serial::parse(first))
        };
        reply.chunks(2 * Serial::LENGTH).map(pair).collect::<Option<_>>().ok_or_else(odd_reply)
    }
}
