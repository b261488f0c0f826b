use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use tokio::sync::{Notify, Semaphore};

use super::holdings::Holdings;
use super::retrier::Outage;
use super::slots::Slots;
use super::{Plan, StopHandle};
use crate::store::{Consumer, QueueStore};

/// What the services of all queues share.
pub(super) struct Process {
    pub(super) plan: Plan,
    pub(super) consumer: Consumer,
    pub(super) stop: StopHandle,
    pub(super) outage: Outage,
    /// Held from before a suspect is read until its outcome is confirmed, so a crash blames only that one.
    pub(super) suspect_turn: Arc<Semaphore>,
}

/// What the services of one queue share.
pub(super) struct ServedQueue {
    pub(super) process: Arc<Process>,
    pub(super) store: QueueStore,
    pub(super) slots: Arc<Slots>,
    pub(super) holdings: Holdings,
    pub(super) suspects_wait: AtomicBool,
    /// A job may be due sooner than the promoter knows.
    pub(super) due_sooner: Notify,
}

impl ServedQueue {
    pub(super) fn name(&self) -> &str {
        self.store.name()
    }
}
