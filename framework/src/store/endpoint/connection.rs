use std::io;

use parking_lot::Mutex;
use redis::aio::MultiplexedConnection;
use redis::{Cmd, Pipeline, RedisResult, Value};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::task::JoinSet;

use super::sole::Sole;

pub(super) trait Socket: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Socket for T {}

/// How many may use a connection at once.
#[derive(Clone, Copy)]
pub(super) enum Callers {
    Many,
    One,
}

pub(super) enum Connection {
    Shared {
        commands: MultiplexedConnection,
        /// Dropping this closes the socket, which is the only way to end a read that is blocked.
        _driver: JoinSet<()>,
    },
    /// A call takes it along, so one that fails or is dropped closes it.
    Sole(Mutex<Option<Sole<Box<dyn Socket>>>>),
}

impl Connection {
    pub(super) async fn send(&self, command: &Cmd) -> RedisResult<Value> {
        match self {
            Self::Shared { commands, .. } => commands.clone().send_packed_command(command).await,
            Self::Sole(sole) => {
                Ok(Box::pin(exchange(sole, command.get_packed_command(), 1)).await?.remove(0))
            }
        }
    }

    pub(super) async fn send_all(&self, all: &Pipeline) -> RedisResult<Vec<Value>> {
        match self {
            Self::Shared { commands, .. } => commands.clone().send_packed_commands(all, 0, all.len()).await,
            Self::Sole(sole) => Box::pin(exchange(sole, all.get_packed_pipeline(), all.len())).await,
        }
    }
}

async fn exchange(
    home: &Mutex<Option<Sole<Box<dyn Socket>>>>,
    commands: Vec<u8>,
    count: usize,
) -> RedisResult<Vec<Value>> {
    let mut sole = home.lock().take().ok_or(io::Error::from(io::ErrorKind::NotConnected))?;
    let replies = sole.exchange(&commands, count).await?;
    *home.lock() = Some(sole);
    Ok(replies)
}
