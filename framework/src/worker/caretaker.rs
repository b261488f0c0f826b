//! The one service of a process that runs no jobs: it finds queues, and does their upkeep, promotion, cron and forwarding.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;

use super::retrier::Retrier;
use super::served::{Process, ServedQueue};
use super::{forwarder, promoter, scheduler, upkeep};
use crate::store::Store;

const INTERVAL: Duration = Duration::from_secs(1);

/// The queues of a process that runs no jobs.
pub(super) struct Charge {
    pub(super) queues: BTreeSet<String>,
    pub(super) and_catalog: bool,
}

pub(super) async fn run(process: Arc<Process>, store: Store) -> Infallible {
    let mut retrier = Retrier::new(&process.outage, "list the queues");
    let mut served: BTreeMap<String, (Arc<ServedQueue>, JoinSet<Infallible>)> = BTreeMap::new();
    let mut listener = JoinSet::new();
    loop {
        if let Some(names) = retrier.check(names(&process, &store).await).await
            && !names.iter().eq(served.keys())
        {
            served.retain(|name, _| names.contains(name));
            for name in names {
                let is_own = process.plan.charge.as_ref().is_some_and(|charge| charge.queues.contains(&name));
                let queue = if is_own { store.queue(&name) } else { store.queue(&name).only_while_listed() };
                served.entry(name).or_insert_with(|| look_after(ServedQueue::new(&process, queue, 0)));
            }
            listener = JoinSet::new();
            let queues: Vec<_> = served.values().map(|(queue, _)| queue.clone()).collect();
            if !queues.is_empty() {
                listener.spawn(promoter::listen(process.clone(), store.clone(), queues));
            }
        }
        tokio::time::sleep(INTERVAL).await;
        // Passed on to the supervisor, which stops the worker.
        for services in served.values_mut().map(|(_, services)| services).chain([&mut listener]) {
            if let Some(Err(died)) = services.try_join_next() {
                std::panic::resume_unwind(Box::new(died.to_string()));
            }
        }
    }
}

async fn names(process: &Process, store: &Store) -> Result<BTreeSet<String>, crate::Error> {
    let mut names = BTreeSet::new();
    if let Some(Charge { queues, and_catalog }) = &process.plan.charge {
        names.extend(queues.iter().cloned());
        if *and_catalog {
            names.extend(store.queue_names().await?);
        }
    }
    Ok(names)
}

fn look_after(queue: Arc<ServedQueue>) -> (Arc<ServedQueue>, JoinSet<Infallible>) {
    tracing::info!(queue = %queue.name(), "doing the upkeep of a queue");
    let mut services = JoinSet::new();
    services.spawn(upkeep::run(queue.clone()));
    services.spawn(promoter::run(queue.clone()));
    services.spawn(scheduler::run(queue.clone()));
    services.spawn(forwarder::run(queue.clone()));
    (queue, services)
}
