//! What a job with limits must get before its handler starts, and give back afterwards.

use std::sync::Arc;
use std::time::Instant;

use super::executor::Run;
use super::outcome::Outcome;
use super::retrier::Retrier;
use super::served::ServedQueue;
use crate::handler::CancelReason;
use crate::job::Policy;
use crate::store::Claim;

/// Charges a job's rate, or applies an operator's limit, once the job has a slot. So a backlog cannot
/// burst past its rate.
pub(super) struct StartCheck {
    pub(super) queue: Arc<ServedQueue>,
    pub(super) claim: Claim,
}

impl StartCheck {
    async fn passes(&self) -> bool {
        let (queue, claim) = (self.queue.clone(), self.claim);
        // On the worker's own thread, where the connection lives.
        let answer = self.queue.process.services.spawn(async move {
            let mut retrier = Retrier::new(&queue.process.outage, "check the limits of a job");
            loop {
                if let Some(may_start) =
                    retrier.check(queue.store.start(&queue.process.consumer, claim).await).await
                {
                    return may_start;
                }
            }
        });
        answer.await.unwrap_or(false)
    }
}

impl Run {
    pub(super) fn needs_clearance(&self) -> bool {
        self.start_check.is_some() || self.handler.0.limits.is_singleton()
    }

    pub(super) async fn attempt_when_cleared(&self, policy: &Policy) -> Outcome {
        if self.handler.0.limits.is_singleton() {
            self.attempt_under_lock(policy).await
        } else {
            self.attempt_if_allowed(policy).await
        }
    }

    async fn attempt_if_allowed(&self, policy: &Policy) -> Outcome {
        match &self.start_check {
            Some(check) if !check.passes().await => Outcome::Interrupted,
            _ => self.attempt(Instant::now(), policy).await,
        }
    }

    /// The gate keeps out the queue's other jobs. The lock keeps out a frozen former owner, other queues and
    /// application code. It comes before the rate, so that a busy lock wastes none of that.
    async fn attempt_under_lock(&self, policy: &Policy) -> Outcome {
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

        let outcome = self.attempt_if_allowed(policy).await;
        // Before the outcome, which admits the next job. If this fails, the lock expires by itself.
        _ = guard.release().await;
        outcome
    }
}
