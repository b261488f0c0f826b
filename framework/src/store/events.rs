//! Messages that nothing stores.

use std::time::Duration;

use futures_util::future::join_all;

use super::{Channel, QueueStore, Store, keys, scripts};
use crate::job::Serial;
use crate::job::time::ceil_ms;
use crate::{Error, ErrorKind};

impl Store {
    /// Has these queues publish their events for a while. With none named it is all, and those that are yet to come.
    pub(crate) async fn ask_for_events(&self, queues: &[String], span: Duration) -> Result<(), Error> {
        let (listed, ms) = (queues.is_empty(), ceil_ms(span));
        let queues = if listed {
            let mark = redis::cmd("SET")
                .arg(keys::catalog_listened(&self.namespace))
                .arg(1)
                .arg("PX")
                .arg(ms)
                .take();
            // At `maxmemory` the queues that exist can still be followed.
            self.query(&mark)
                .await
                .or_else(|error| (error.kind() == ErrorKind::Full).then_some(()).ok_or(error))?;
            &self.queue_names().await?
        } else {
            queues
        };
        let ask = async |name: &String| {
            let queue = self.queue(name);
            queue.run::<()>(queue.call(&scripts::LISTEN).arg(ms).arg(if listed { "" } else { "open" })).await
        };
        let asking: Vec<_> = queues.iter().map(ask).collect();
        join_all(asking).await.into_iter().collect()
    }

    pub(crate) async fn broadcast(&self, channel: &str, message: &str) -> Result<(), Error> {
        self.query(redis::cmd("PUBLISH").arg(Channel::Named(channel).name(&self.namespace)).arg(message))
            .await
    }
}

impl QueueStore {
    pub(crate) async fn announce_start(&self, serial: Serial, name: &str) -> Result<(), Error> {
        self.run(self.call(&scripts::STARTED).arg(serial).arg(name)).await
    }
}
