use std::collections::{HashMap, HashSet};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::OptionFuture;
use redis::aio::{PubSubSink, PubSubStream};
use redis::{Msg, RedisResult};
use tokio::sync::watch;
use tokio::time::timeout;

use super::Store;
use super::endpoint::Node;
use super::fault::Fault;
use crate::Error;

/// A subscriber only listens, so a connection that went silent shows only in a missed ping.
const PING_AFTER: Duration = Duration::from_secs(5);
/// Keeps the connection between waits that follow each other closely.
const LINGER: Duration = Duration::from_secs(1);

/// A Pub/Sub connection to a primary. A cluster brings every message to every node, so one is enough.
pub(super) struct Subscriber<'a> {
    store: &'a Store,
    node: Node,
    demotions: watch::Receiver<u64>,
    commands: PubSubSink,
    messages: PubSubStream,
    /// What [`keep_to`](Self::keep_to) has subscribed to.
    kept: HashSet<String>,
}

impl<'a> Subscriber<'a> {
    /// On the primary that has the key `near`, if there is one.
    pub(super) async fn open(store: &'a Store, near: Option<&str>) -> Result<Self, Error> {
        let endpoint = store.link.endpoint();
        let demotions = endpoint.demotions();
        let node = in_time(store, None, endpoint.primary_for(near.map(str::as_bytes))).await?;
        let (commands, messages) = in_time(store, Some(&node), endpoint.subscriber(&node)).await?.split();
        Ok(Self { store, node, demotions, commands, messages, kept: HashSet::new() })
    }

    pub(super) async fn subscribe(&mut self, channels: &[String]) -> Result<(), Error> {
        in_time(self.store, Some(&self.node), checked(self.commands.subscribe(channels))).await
    }

    /// Subscribes to just the channels in `wanted`. Gives those that are new.
    pub(super) async fn keep_to<T>(&mut self, wanted: &HashMap<String, T>) -> Result<Vec<String>, Error> {
        let old: Vec<_> = self.kept.extract_if(|channel| !wanted.contains_key(channel)).collect();
        if !old.is_empty() {
            in_time(self.store, Some(&self.node), checked(self.commands.unsubscribe(&old))).await?;
        }
        let new: Vec<_> = wanted.keys().filter(|&channel| !self.kept.contains(channel)).cloned().collect();
        if !new.is_empty() {
            self.subscribe(&new).await?;
            self.kept.extend(new.iter().cloned());
        }
        Ok(new)
    }

    /// Fails once the connection does, or its server is no longer a primary. It is safe to cancel.
    pub(super) async fn next(&mut self) -> Result<Msg, Error> {
        let Self { store, node, demotions, commands, messages, .. } = self;
        loop {
            tokio::select! {
                heard = timeout(PING_AFTER, messages.next()) => if let Ok(Some(message)) = heard {
                    return Ok(message);
                },
                () = store.link.endpoint().deposed(node) => {}
                _ = demotions.changed() => {
                    return Err(Fault::Unavailable("it is a replica now".into()).into_error(store.address(), false));
                }
            }
            // If the stream has ended, the ping fails with the reason.
            in_time(store, Some(node), checked(commands.ping::<()>())).await?;
        }
    }
}

/// Ends once nothing has been listened for in a while.
pub(crate) async fn until_unwanted<K, V>(wanted: &watch::Sender<HashMap<K, V>>) {
    let mut wanted = wanted.subscribe();
    loop {
        _ = wanted.wait_for(HashMap::is_empty).await;
        if timeout(LINGER, wanted.changed()).await.is_err() {
            return;
        }
    }
}

async fn checked(command: impl Future<Output = RedisResult<()>>) -> Result<(), Fault> {
    command.await.map_err(Fault::connecting)
}

async fn in_time<T>(
    store: &Store,
    node: Option<&Node>,
    call: impl Future<Output = Result<T, Fault>>,
) -> Result<T, Error> {
    let endpoint = store.link.endpoint();
    let deposed = OptionFuture::from(node.map(|node| endpoint.deposed(node)));
    let outcome = tokio::select! {
        biased;
        Some(()) = deposed => Err(Fault::Unavailable("its primary has changed".into())),
        outcome = timeout(store.patience(), call) => {
            outcome.unwrap_or_else(|_| Err(Fault::NoReply("no answer in time".into())))
        }
    };
    outcome.map_err(|fault| {
        endpoint.doubt();
        fault.into_error(store.address(), false)
    })
}
