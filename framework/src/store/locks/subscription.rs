use std::collections::{HashMap, HashSet};
use std::convert::Infallible;
use std::sync::Arc;

use tokio::sync::watch;

use super::LockStore;
use crate::Error;
use crate::store::subscriber::Subscriber;

impl LockStore {
    /// Calls `wake` with the name of a lock in `wanted` whenever it is released, until the connection fails.
    /// It also calls it when it starts to listen for a name, since earlier releases were missed.
    pub(crate) async fn listen<T>(
        &self,
        mut wanted: watch::Receiver<HashMap<Arc<str>, T>>,
        wake: impl Fn(&str),
    ) -> Result<Infallible, Error> {
        let mut subscriber = Subscriber::open(&self.store, None).await?;
        let mut names_by_channel = HashMap::<String, Arc<str>>::new();
        wanted.mark_changed();
        loop {
            tokio::select! {
                Ok(()) = wanted.changed() => {
                    let mut new: HashSet<_> = wanted.borrow_and_update().keys().cloned().collect();
                    let old = names_by_channel.extract_if(|_, name| !new.remove(name));
                    let old: Vec<_> = old.map(|(channel, _)| channel).collect();
                    if !old.is_empty() {
                        subscriber.unsubscribe(&old).await?;
                    }
                    if !new.is_empty() {
                        let channels: Vec<String> = new.iter().map(|name| self.keys(name).channel().into()).collect();
                        subscriber.subscribe(&channels).await?;
                        new.iter().for_each(|name| wake(name));
                        names_by_channel.extend(channels.into_iter().zip(new));
                    }
                }
                message = subscriber.next() => if let Some(name) = names_by_channel.get(message?.get_channel_name()) {
                    wake(name);
                },
            }
        }
    }
}
