//! All that a trial leaves for the checks: its history, sorted out, and what was seen in Redis.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use windlass::JobId;

use crate::drain::Remains;
use crate::fleet::Mishaps;
use crate::history::{Ending, Enqueue, Event, Hold, Run};
use crate::roll_call::Absences;

#[derive(Default)]
pub(crate) struct Evidence {
    pub(crate) may_have_lost_writes: bool,
    pub(crate) saw_unplanned_failover: bool,
    pub(crate) enqueues: Vec<Enqueue>,
    /// Each job's runs, oldest first.
    pub(crate) runs: HashMap<JobId, Vec<Run>>,
    pub(crate) holds: Vec<Hold>,
    pub(crate) faults: BTreeMap<String, usize>,
    /// The seconds for which the schedule owes a job.
    pub(crate) ticks: Range<u64>,
    pub(crate) inspections: usize,
    pub(crate) disagreements: Vec<String>,
    pub(crate) absences: Absences,
    pub(crate) remains: Remains,
    pub(crate) mishaps: Mishaps,
}

impl Evidence {
    pub(crate) fn add(&mut self, event: Event) {
        match event {
            Event::Enqueued(enqueue) => self.enqueues.push(enqueue),
            Event::Ran(id, run) => self.runs.entry(id).or_insert_with(|| Vec::with_capacity(1)).push(run),
            Event::Held(hold) => self.holds.push(hold),
            Event::Fault { kind, .. } => *self.faults.entry(kind).or_default() += 1,
        }
    }

    /// Whether an `Ok` for it was a promise.
    pub(crate) fn is_confirmed(&self, enqueue: &Enqueue) -> bool {
        enqueue.is_durable || !self.may_have_lost_writes
    }

    pub(crate) fn is_lost(&self, id: &JobId) -> bool {
        self.first_success(id).is_none() && !self.remains.dead.contains_key(id)
    }

    pub(crate) fn runs_of(&self, id: &JobId) -> &[Run] {
        self.runs.get(id).map_or(&[], Vec::as_slice)
    }

    pub(crate) fn first_success(&self, id: &JobId) -> Option<&Run> {
        self.runs_of(id).iter().find(|run| run.ending == Ending::Succeeded)
    }
}
