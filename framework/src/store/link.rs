use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, Cmd, Pipeline, RedisResult, Value};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::Endpoint;
use super::fault::Fault;
use crate::Error;

const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

/// Whether the caller has to be told that an unanswered call may have run.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Effect {
    /// A read, or a write whose caller repeats it until it is answered.
    Repeatable,
    /// A write that a user asked for.
    Requested,
}

/// One connection, opened when it is needed and dropped at the first doubt.
pub(super) struct Link {
    endpoint: Endpoint,
    patience: Duration,
    current: parking_lot::Mutex<Option<Arc<MultiplexedConnection>>>,
    connecting: tokio::sync::Mutex<()>,
    drops: AtomicU64,
}

impl Link {
    pub(super) fn new(endpoint: Endpoint, patience: Duration) -> Self {
        Self {
            endpoint,
            patience,
            current: Default::default(),
            connecting: Default::default(),
            drops: 0.into(),
        }
    }

    pub(super) fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    pub(super) fn patience(&self) -> Duration {
        self.patience
    }

    pub(super) fn drops(&self) -> u64 {
        self.drops.load(Relaxed)
    }

    /// Sends `command` once. It gets half of the patience, which leaves time to resend on a new connection.
    pub(super) async fn send(&self, command: &Cmd) -> Result<Value, Fault> {
        self.exchange(|mut connection| async move { connection.send_packed_command(command).await }).await
    }

    /// Sends `commands` once, in one round trip, and gives the list of replies. Only the first can fail it.
    pub(super) async fn send_all(&self, commands: &Pipeline) -> Result<Value, Fault> {
        self.exchange(|mut connection| async move {
            let mut replies = connection.send_packed_commands(commands, 0, commands.len()).await?;
            let failed = matches!(replies.first(), Some(Value::ServerError(_)));
            Ok(if failed { replies.swap_remove(0) } else { Value::Array(replies) })
        })
        .await
    }

    /// Drops a connection that a caller found silent, unless one was dropped since the caller read `drops`.
    pub(super) fn abandon(&self, drops: u64) {
        if self.drops.compare_exchange(drops, drops + 1, Relaxed, Relaxed).is_ok() {
            self.current.lock().take();
        }
    }

    async fn exchange<F>(&self, request: impl FnOnce(MultiplexedConnection) -> F) -> Result<Value, Fault>
    where
        F: Future<Output = RedisResult<Value>>,
    {
        let limit = self.patience / 2;
        let silence = || format!("no answer in {}", humantime::format_duration(limit));
        let connection =
            timeout(limit, self.connection()).await.map_err(|_| Fault::Unavailable(silence()))??;
        let fault = match timeout(limit, request((*connection).clone())).await {
            Ok(Ok(Value::ServerError(error))) => Fault::answered(&error),
            Ok(Ok(reply)) => return Ok(reply),
            Ok(Err(error)) => Fault::NoReply(error.to_string()),
            Err(_) => Fault::NoReply(silence()),
        };
        // The address may lead to another server by now. Dropping also ends a read that is still blocked.
        if matches!(fault, Fault::NoReply(_) | Fault::Unavailable(_)) {
            self.drops.fetch_add(1, Relaxed);
            self.current.lock().take_if(|current| Arc::ptr_eq(current, &connection));
        }
        Err(fault)
    }

    /// Repeats `attempt`, which must be safe to run twice, until it is answered or the patience is spent.
    pub(super) async fn persist<F>(&self, effect: Effect, attempt: impl Fn() -> F) -> Result<Value, Error>
    where
        F: Future<Output = Result<Value, Fault>>,
    {
        let deadline = Instant::now() + self.patience;
        let (mut pause, mut unanswered) = (Duration::ZERO, false);
        loop {
            let outcome = timeout_at(deadline, attempt()).await;
            let fault = match outcome.unwrap_or_else(|_| Err(Fault::NoReply("no answer in time".into()))) {
                Ok(reply) => return Ok(reply),
                Err(fault) => fault,
            };
            unanswered |= matches!(fault, Fault::NoReply(_));
            if matches!(fault, Fault::Refused(_)) || Instant::now() + pause + FIRST_PAUSE >= deadline {
                return Err(
                    fault.into_error(self.endpoint.address(), unanswered && effect == Effect::Requested)
                );
            }
            sleep(pause).await;
            pause = (pause * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE);
        }
    }

    async fn connection(&self) -> Result<Arc<MultiplexedConnection>, Fault> {
        let current = || self.current.lock().clone();
        if let Some(connection) = current() {
            return Ok(connection);
        }
        let _turn = self.connecting.lock().await;
        if let Some(connection) = current() {
            return Ok(connection);
        }
        let config = AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
        let opened = self.endpoint.client().get_multiplexed_async_connection_with_config(&config).await;
        Ok(self.current.lock().insert(Arc::new(opened.map_err(Fault::connecting)?)).clone())
    }
}
