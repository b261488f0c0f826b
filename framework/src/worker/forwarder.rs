//! Empties the outboxes: each queue's, and that of the batches.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use super::retrier::Retrier;
use super::served::{Process, ServedQueue};
use crate::store::Store;

/// Whoever writes to the outbox of the batches forwards it, so this only follows a crash.
const BETWEEN_SWEEPS: Duration = Duration::from_secs(5);

/// It is woken by the first parcel, and by upkeep for as long as there are any.
pub(super) async fn run(queue: Arc<ServedQueue>) -> Infallible {
    let mut retrier = Retrier::new(&queue.process.outage, "forward follow-ups and the counts of batches");
    loop {
        queue.outbox_filled.notified().await;
        retrier.check(queue.store.forward(&queue.process.consumer).await).await;
    }
}

pub(super) async fn sweep_batches(process: Arc<Process>, store: Store) -> Infallible {
    let mut retrier = Retrier::new(&process.outage, "look after the batches");
    loop {
        retrier.report(&store.batches().sweep().await);
        tokio::time::sleep(BETWEEN_SWEEPS).await;
    }
}
