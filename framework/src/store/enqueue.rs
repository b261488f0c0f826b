use super::link::Effect;
use super::{QueueStore, scripts};
use crate::Error;
use crate::job::{Due, NewJob, Serial};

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

    /// Adds all of `jobs` or none.
    pub(crate) async fn enqueue(&self, sender: &mut Sender, jobs: &[NewJob]) -> Result<(), Error> {
        sender.calls += 1;
        let ready = jobs.iter().filter(|job| job.due.is_none());
        let mut call = self.call(&scripts::ENQUEUE);
        call.arg(sender.id).arg(sender.calls).arg(ready.clone().count());
        for job in ready {
            call.arg(&job.envelope);
        }
        for job in jobs {
            match job.due {
                Some(Due::DelayMs(ms)) => call.arg("in").arg(ms).arg(&job.envelope),
                Some(Due::AtMs(ms)) => call.arg("at").arg(ms).arg(&job.envelope),
                None => continue,
            };
        }
        self.run_as(Effect::Requested, &call).await
    }
}
