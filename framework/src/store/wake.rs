use std::convert::Infallible;

use super::subscriber::Subscriber;
use super::{Store, keys};
use crate::Error;

/// Why a script woke a queue's workers.
#[derive(Clone, Copy)]
pub(crate) enum Wake {
    /// Something is due sooner than anything was.
    Due,
    /// A job with a priority is ready.
    Priority,
    /// The pause or an override has changed, or somebody has begun to follow events.
    Control,
    /// A running job was cancelled.
    Cancel,
    /// The outbox has a parcel.
    Outbox,
}

impl Store {
    /// Calls `wake` with the index of a queue whenever a script wakes it, until the connection fails.
    /// It calls it for every queue once it is listening, since earlier messages were missed.
    pub(crate) async fn listen(
        &self,
        queues: &[&str],
        wake: impl Fn(usize, Wake),
    ) -> Result<Infallible, Error> {
        let channels: Vec<_> =
            queues.iter().map(|queue| keys::wake_channel(&self.namespace, queue)).collect();
        let mut subscriber = Subscriber::open(self, channels.first().map(String::as_str)).await?;
        subscriber.subscribe(&channels).await?;
        for queue in 0..queues.len() {
            wake(queue, Wake::Due);
            wake(queue, Wake::Control);
        }
        loop {
            let message = subscriber.next().await?;
            let reason = match message.get_payload_bytes() {
                b"priority" => Wake::Priority,
                b"control" => Wake::Control,
                b"cancel" => Wake::Cancel,
                b"outbox" => Wake::Outbox,
                _ => Wake::Due,
            };
            if let Some(queue) = channels.iter().position(|channel| channel == message.get_channel_name()) {
                wake(queue, reason);
            }
        }
    }
}
