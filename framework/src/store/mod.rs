//! Everything that talks to Redis. It offers verbs, each of which is one script or one read.

mod adopt;
mod control;
mod delivery;
mod endpoint;
mod enqueue;
mod fault;
mod finish;
mod inspect;
mod keys;
mod leases;
mod link;
mod locks;
mod queue;
mod repair;
mod schedule_changes;
mod schedules;
mod scripts;
mod upkeep;
mod wake;

use std::sync::Arc;
use std::time::Duration;

pub(crate) use adopt::Replacement;
pub(crate) use delivery::{Claim, Consumer, Delivery, Ends, Reader};
pub(crate) use endpoint::Endpoint;
pub(crate) use enqueue::{Receipt, Sender};
pub(crate) use finish::Step;
pub(crate) use inspect::{Position, StoredJob};
pub(crate) use keys::Lane;
pub use locks::LockMode;
pub(crate) use locks::{Attempt, Fence, Holder, LockStore, Release};
pub(crate) use queue::QueueStore;
pub(crate) use repair::{Repair, Target};
pub(crate) use schedules::{Declaration, Look};
pub(crate) use upkeep::{Retention, Survey};
pub(crate) use wake::Wake;

use self::link::{Effect, Link};
use crate::Error;

/// One namespace on one Redis, reached through one shared connection.
#[derive(Clone)]
pub(crate) struct Store {
    link: Arc<Link>,
    namespace: Arc<str>,
}

impl Store {
    /// Connects on first use. A call keeps trying for `patience`.
    pub(crate) fn new(endpoint: Endpoint, namespace: &str, patience: Duration) -> Self {
        Self { link: Arc::new(Link::new(endpoint, patience)), namespace: namespace.into() }
    }

    /// The same data through another connection, which will live on the runtime that first uses it.
    pub(crate) fn fork(&self, patience: Duration) -> Self {
        Self::new(self.link.endpoint().clone(), &self.namespace, patience)
    }

    pub(crate) fn address(&self) -> &str {
        self.link.endpoint().address()
    }

    pub(crate) fn namespace(&self) -> &str {
        &self.namespace
    }

    pub(crate) fn patience(&self) -> Duration {
        self.link.patience()
    }

    pub(crate) fn queue(&self, name: &str) -> QueueStore {
        QueueStore::new(self.clone(), name)
    }

    /// Tries once, so that a wrong address is reported at once.
    pub(crate) async fn connect(&self) -> Result<(), Error> {
        let command = redis::cmd("PING");
        let reply = self.link.send(&command).await;
        reply.map(drop).map_err(|fault| fault.into_error(self.address(), false))
    }

    /// Sends a command that is safe to repeat.
    async fn query<T: redis::FromRedisValue>(&self, command: &redis::Cmd) -> Result<T, Error> {
        fault::decode(self.link.persist(Effect::Repeatable, || self.link.send(command)).await?)
    }

    pub(crate) async fn queue_names(&self) -> Result<Vec<String>, Error> {
        let mut names: Vec<String> =
            self.query(redis::cmd("SMEMBERS").arg(keys::catalog_queues(&self.namespace))).await?;
        names.sort();
        Ok(names)
    }
}
