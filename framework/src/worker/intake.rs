//! Decides what to do with each entry that was read: run it, put it off, or adopt it.

use std::time::Instant;

use tokio::sync::OwnedSemaphorePermit;

use super::Plan;
use super::executor::Run;
use super::holdings::Held;
use super::outcome::Verdict;
use super::served::ServedQueue;
use crate::error::quoted;
use crate::job::{Envelope, Failure, FailureKind, ForeignEntry};
use crate::store::{Delivery, Lane, Step};
use crate::{Error, Handler, JobContext, JobId};

/// Starts the jobs among `deliveries`, and gives back the foreign entries.
pub(super) fn take_in(
    queue: &ServedQueue,
    deliveries: Vec<Delivery>,
    mut suspect_turn: Option<OwnedSemaphorePermit>,
) -> Vec<(Lane, ForeignEntry)> {
    let (plan, read_at, urgent) = (&queue.process.plan, Instant::now(), suspect_turn.is_some());
    let (mut runs, mut foreign) = (Vec::with_capacity(deliveries.len()), Vec::new());
    let mut holdings = queue.holdings.lock();
    for delivery in deliveries {
        let (claim, envelope) = match delivery {
            Delivery::Job(claim, envelope) => (claim, envelope),
            Delivery::Foreign(lane, entry) => {
                foreign.push((lane, entry));
                continue;
            }
        };
        let context = JobContext::new(
            JobId::new(claim.serial, queue.store.name().clone()),
            envelope.attempts().saturating_add(1),
            envelope.first_due_ms().unwrap_or(claim.entry.ms),
            plan.environment.clone(),
        );
        let ticket = holdings.insert(Held {
            claim,
            context: context.clone(),
            read_at,
            bytes: envelope.size(),
            reported_stuck: false,
            _suspect_turn: suspect_turn.take(),
        });
        match handler_for(plan, &envelope) {
            Ok(handler) => {
                runs.push(Run {
                    ticket,
                    read_at,
                    handler,
                    envelope,
                    context,
                    max_error_size: plan.max_error_size,
                });
            }
            Err(step) => {
                context.end();
                queue.slots.finish((ticket, Verdict::Next(step.into())));
            }
        }
    }
    drop(holdings);
    queue.slots.start(runs, urgent);
    foreign
}

fn handler_for(plan: &Plan, envelope: &Envelope) -> Result<&'static Handler, Step> {
    let lacks = |what: &str, name: &str| {
        Failure::new(FailureKind::Unhandled, format_args!("the worker lacks the {what} {}", quoted(name)))
    };
    if let Some(features) = envelope.needs() {
        return Err(Step::Leave(lacks("features", features)));
    }
    if let Some(encoding) = envelope.encoding() {
        return Err(Step::Defer(lacks("encoding", encoding)));
    }
    plan.handlers.get(envelope.name()).copied().ok_or_else(|| Step::Defer(lacks("handler", envelope.name())))
}

pub(super) async fn adopt(queue: &ServedQueue, entries: Vec<(Lane, ForeignEntry)>) -> Result<(), Error> {
    let with_adoption = |(lane, entry): (Lane, ForeignEntry)| {
        let adoption = entry.adoption();
        if let Some(Failure { message, .. }) = &adoption.malformed {
            let id = JobId::new(entry.serial(), queue.store.name().clone());
            tracing::error!(%id, error = message, "an entry that is not a job goes dead");
        }
        (lane, entry, adoption)
    };
    queue.store.adopt(&entries.into_iter().map(with_adoption).collect::<Vec<_>>()).await
}
