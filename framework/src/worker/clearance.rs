//! What a job with limits must get before its handler starts, and give back afterwards.

use std::time::Instant;

use super::executor::Run;
use super::outcome::Outcome;
use crate::handler::{CancelReason, Policy};

impl Run {
    pub(super) fn needs_clearance(&self) -> bool {
        self.handler.0.limits.is_singleton()
    }

    /// The gate keeps out the queue's other jobs. The lock keeps out a frozen former owner, other queues and
    /// application code.
    pub(super) async fn attempt_when_cleared(&self, policy: &Policy) -> Outcome {
        let name = match self.handler.keys(self.envelope.payload()) {
            // A lock needs a name, and `singleton = "{text}"` can come out empty.
            Ok(keys) => keys.gate.filter(|name| !name.is_empty()).unwrap_or_else(|| "\"\"".into()),
            Err(error) => return Outcome::Undecodable(error),
        };
        let guard = match self.context.lock(name).try_acquire().await {
            Ok(Some(guard)) => guard,
            Ok(None) => return Outcome::NoLock,
            Err(error) => {
                tracing::warn!(%error, "could not take the lock of a singleton, which will try again");
                return Outcome::NoLock;
            }
        };
        self.context.set_fence(guard.fence());
        let context = self.context.clone();
        guard.on_lost(move || {
            if !context.has_ended() && context.cancellation().cancel(CancelReason::LockLost) {
                tracing::warn!(id = %context.id(), "a singleton lost its lock, so its run is cancelled");
            }
        });

        let outcome = self.attempt(Instant::now(), policy).await;
        // Before the outcome, which admits the next job. If this fails, the lock expires by itself.
        _ = guard.release().await;
        outcome
    }
}
