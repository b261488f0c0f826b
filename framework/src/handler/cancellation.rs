use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tokio::sync::Notify;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum CancelReason {
    Timeout,
    /// Another worker may have the job by now.
    Lost,
    LockLost,
    Requested,
    Shutdown,
}

/// Tells one run to stop. The first reason stands.
#[derive(Default)]
pub(crate) struct Cancellation {
    reason: OnceLock<CancelReason>,
    changed: Notify,
    watched: AtomicBool,
}

impl Cancellation {
    /// Gives whether this was the first reason.
    pub(crate) fn cancel(&self, reason: CancelReason) -> bool {
        let first = self.reason.set(reason).is_ok();
        self.changed.notify_waiters();
        first
    }

    pub(crate) fn reason(&self) -> Option<CancelReason> {
        self.reason.get().copied()
    }

    pub(crate) async fn cancelled(&self) {
        // Made before the check, so that a cancellation between the two is not missed.
        let changed = self.changed.notified();
        if self.reason().is_none() {
            changed.await;
        }
    }

    /// Notes that the handler looks for cancellation, so that it is worth giving it time to wind down.
    pub(super) fn watch(&self) -> &Self {
        self.watched.store(true, Relaxed);
        self
    }

    pub(crate) fn is_watched(&self) -> bool {
        self.watched.load(Relaxed)
    }
}
