use std::convert::Infallible;
use std::time::Duration;

use futures_util::StreamExt;
use tokio::time::timeout;

use super::fault::Fault;
use super::{Store, keys};
use crate::Error;

/// A subscriber only listens, so a connection that went silent shows only in a missed ping.
pub(super) const PING_AFTER: Duration = Duration::from_secs(5);

/// Why a script woke a queue's workers.
#[derive(Clone, Copy)]
pub(crate) enum Wake {
    /// Something is due sooner than anything was.
    Due,
    /// A job with a priority is ready.
    Priority,
    /// The pause or an override has changed.
    Control,
    /// A running job was cancelled.
    Cancel,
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
        let subscribe = async {
            let mut subscriber = self.link.endpoint().client().get_async_pubsub().await?;
            subscriber.subscribe(&channels).await?;
            Ok(subscriber.split())
        };
        let (mut commands, mut messages) = self.in_time(subscribe).await?;
        for queue in 0..queues.len() {
            wake(queue, Wake::Due);
            wake(queue, Wake::Control);
        }
        loop {
            match timeout(PING_AFTER, messages.next()).await {
                Ok(Some(message)) => {
                    let reason = match message.get_payload_bytes() {
                        b"priority" => Wake::Priority,
                        b"control" => Wake::Control,
                        b"cancel" => Wake::Cancel,
                        _ => Wake::Due,
                    };
                    if let Some(queue) =
                        channels.iter().position(|channel| channel == message.get_channel_name())
                    {
                        wake(queue, reason);
                    }
                }
                // If the stream has ended, the ping fails with the reason.
                Ok(None) | Err(_) => self.in_time(commands.ping::<()>()).await?,
            }
        }
    }

    pub(super) async fn in_time<T>(
        &self,
        call: impl Future<Output = redis::RedisResult<T>>,
    ) -> Result<T, Error> {
        let fault = match timeout(self.patience(), call).await {
            Ok(Ok(value)) => return Ok(value),
            Ok(Err(error)) => Fault::connecting(error),
            Err(_) => Fault::NoReply("no answer in time".into()),
        };
        Err(fault.into_error(self.address(), false))
    }
}
