//! Sorts what can go wrong with a command by what may be done about it.

use redis::{FromRedisValue, RedisError, ServerError, Value};

use crate::{Error, ErrorKind};

const OUT_OF_MEMORY: &str = "it is at `maxmemory`; let workers drain the backlog, or give it more memory";

#[derive(Debug)]
pub(super) enum Fault {
    /// The command did not run, and may later.
    Unavailable(String),
    /// The command was sent, and may have run.
    NoReply(String),
    /// The server does not have the script.
    NoScript,
    /// The queue's format mark, streams or groups are missing.
    Unopened,
    /// The server said no, and would again.
    Refused(String),
}

impl Fault {
    pub(super) fn connecting(error: RedisError) -> Self {
        if error.kind() == redis::ErrorKind::AuthenticationFailed {
            Self::Refused("it did not accept the user name and password".into())
        } else {
            Self::Unavailable(error.to_string())
        }
    }

    /// Goes by the text, because Redis 6.2 wraps any error of a script in a plain `ERR`.
    pub(super) fn answered(error: &ServerError) -> Self {
        let text = format!("{} {}", error.code(), error.details().unwrap_or_default());
        let says =
            |codes: &[&str]| text.split([' ', ':']).any(|word| codes.contains(&word.trim_start_matches('-')));
        if says(&["NOSCRIPT"]) {
            Self::NoScript
        } else if says(&["UNOPENED", "NOGROUP"]) {
            Self::Unopened
        } else if says(&["LOADING", "BUSY", "READONLY", "UNBLOCKED", "TRYAGAIN", "MASTERDOWN", "CLUSTERDOWN"])
        {
            Self::Unavailable(text)
        } else if says(&["OOM"]) {
            Self::Refused(OUT_OF_MEMORY.into())
        } else if says(&["NOAUTH"]) {
            Self::Refused("it needs a password; give one in the URL".into())
        } else if says(&["NEWERFORMAT"]) {
            Self::Refused(
                "the queue is stored in the format of a newer Windlass; upgrade this program".into(),
            )
        } else {
            Self::Refused(text)
        }
    }

    pub(super) fn is_out_of_memory(&self) -> bool {
        matches!(self, Self::Refused(cause) if cause == OUT_OF_MEMORY)
    }

    /// `in_doubt` says that some send of a write went unanswered.
    pub(super) fn into_error(self, address: &str, in_doubt: bool) -> Error {
        let (kind, cause) = match self {
            Self::Unavailable(cause) | Self::NoReply(cause) => (ErrorKind::Unreachable, cause),
            Self::NoScript => (ErrorKind::Unreachable, "it keeps forgetting scripts".into()),
            Self::Unopened => (ErrorKind::Unreachable, "the queue's keys keep vanishing".into()),
            Self::Refused(cause) => (ErrorKind::Refused, cause),
        };
        if in_doubt {
            let message =
                format_args!("outcome unknown: lost Redis at {address} before it answered ({cause})");
            Error::new(ErrorKind::OutcomeUnknown, message)
        } else if kind == ErrorKind::Refused {
            Error::new(kind, format_args!("Redis at {address} refused: {cause}"))
        } else {
            let remedy = "check that it is running and that the URL is right";
            Error::new(kind, format_args!("cannot reach Redis at {address} ({cause}): {remedy}"))
        }
    }
}

pub(super) fn decode<T: FromRedisValue>(reply: Value) -> Result<T, Error> {
    // The crate's own message would quote the reply, payloads included.
    redis::from_redis_value(reply).map_err(|_| odd_reply())
}

pub(super) fn odd_reply() -> Error {
    Error::new(
        ErrorKind::Refused,
        "Redis gave a reply of an unexpected shape: Windlass needs Redis 6.2 or later",
    )
}
