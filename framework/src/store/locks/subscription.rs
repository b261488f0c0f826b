use std::collections::HashMap;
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
                    let with_channel = |name: &Arc<str>| (self.keys(name).channel().into(), name.clone());
                    names_by_channel = wanted.borrow_and_update().keys().map(with_channel).collect();
                    subscriber.keep_to(&names_by_channel).await?.iter().for_each(|new| wake(&names_by_channel[new]));
                }
                message = subscriber.next() => if let Some(name) = names_by_channel.get(message?.get_channel_name()) {
                    wake(name);
                },
            }
        }
    }
}
