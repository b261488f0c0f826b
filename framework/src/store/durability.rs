//! Has replicas or the disk confirm a write.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use redis::{Cmd, FromRedisValue, Value};

use super::fault::{Fault, decode};
use super::link::{Effect, Link};
use super::queue::opening;
use super::scripts::Call;
use super::{QueueStore, Store};
use crate::error::{Error, quoted};
use crate::job::time::ceil_ms;

/// What Redis must confirm before an enqueue returns `Ok`. One wait covers a whole batch.
///
/// If that falls short within the client's timeout, the error is
/// [`OutcomeUnknown`](crate::ErrorKind::OutcomeUnknown): the job will run unless Redis loses it.
///
/// As text it is `none`, `replicas=N`, `disk` or `disk,replicas=N`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Durability {
    disk: bool,
    replicas: u32,
}

impl Durability {
    /// The primary has the job in memory. This is the default.
    pub const fn none() -> Self {
        Self::replicas(0)
    }

    /// That many replicas have it too, by `WAIT`. To survive any failover, name all that can be promoted.
    pub const fn replicas(replicas: u32) -> Self {
        Self { disk: false, replicas }
    }

    /// The primary has synced it to its append-only file, by `WAITAOF`. It needs Redis 7.2 or Valkey.
    pub const fn disk() -> Self {
        Self::disk_and_replicas(0)
    }

    /// The primary and that many replicas have each synced it to their append-only file.
    pub const fn disk_and_replicas(replicas: u32) -> Self {
        Self { disk: true, replicas }
    }

    fn wait(self, limit: Duration) -> Cmd {
        let mut wait = if self.disk { redis::cmd("WAITAOF").arg(1).take() } else { redis::cmd("WAIT") };
        // 0 would mean for ever.
        wait.arg(self.replicas).arg(ceil_ms(limit).max(1)).take()
    }

    /// A wait that times out gives low counts, and no error.
    fn judge(self, reply: &Value) -> Result<(), Fault> {
        let short = |cause, for_good| Err(Fault::Unconfirmed { cause, for_good });
        let (synced, replicas) = match (reply, reply.as_sequence()) {
            (&Value::Int(replicas), _) => (true, replicas),
            (_, Some(&[Value::Int(local), Value::Int(replicas)])) => (local > 0, replicas),
            // It was made a replica, before the wait or during it.
            (Value::ServerError(error), _)
                if error.code() == "UNBLOCKED" || error.to_string().contains("replica inst") =>
            {
                return short("it is no longer the primary".into(), false);
            }
            (Value::ServerError(error), _) => return short(self.impossible(Fault::answered(error)), true),
            _ => return short("its confirmation makes no sense".into(), true),
        };
        if !synced {
            short("did not sync it to disk in time; check the disk, or raise the timeout".into(), false)
        } else if replicas < self.replicas.into() {
            short(
                format!("only {replicas} of {} replicas confirmed it; check the replicas", self.replicas),
                false,
            )
        } else {
            Ok(())
        }
    }

    fn impossible(self, refusal: Fault) -> String {
        let cause = match &refusal {
            Fault::Refused(cause) if self.disk && cause.contains("unknown command") => {
                "it needs Redis 7.2 or Valkey"
            }
            Fault::Refused(cause) if cause.contains("appendonly") => "set `appendonly yes` in Redis",
            Fault::Refused(cause) | Fault::Unavailable(cause) => cause,
            _ => "it would not wait",
        };
        format!("it cannot give the durability `{self}`: {cause}")
    }
}

impl Store {
    /// Finds out before the first write whether the server can confirm one.
    pub(super) async fn check_durability(&self) -> Result<(), Error> {
        if self.durability == Durability::none() {
            return Ok(());
        }
        let trial = async {
            let node = self.link.endpoint().primary_for(None).await?;
            self.link.send_to(&node, &self.durability.wait(Duration::ZERO)).await
        };
        match trial.await {
            Err(refusal @ Fault::Refused(_)) => {
                Err(Fault::Refused(self.durability.impossible(refusal)).into_error(self.address(), false))
            }
            _ => Ok(()),
        }
    }
}

impl QueueStore {
    pub(super) async fn run_durably<T: FromRedisValue>(&self, call: &Call) -> Result<T, Error> {
        self.store.run_durably(call, || self.open()).await
    }
}

impl Store {
    /// Runs a script that makes jobs. It must write each time that it is sent, or the wait confirms nothing.
    pub(super) async fn run_durably<T: FromRedisValue, O>(
        &self,
        call: &Call,
        open: impl Fn() -> O,
    ) -> Result<T, Error>
    where
        O: Future<Output = Result<Value, Fault>>,
    {
        if self.durability == Durability::none() {
            return decode(
                self.link.persist(Effect::Requested, || opening(|| call.send(&self.link), &open)).await?,
            );
        }
        let spare = self.spare_link().await;
        let attempt = || opening(|| self.send_confirmed(call, &spare.link), &open);
        let reply = Box::pin(spare.link.persist(Effect::Requested, attempt)).await?;
        spare.give_back();
        decode(reply)
    }

    async fn send_confirmed(&self, call: &Call, link: &Link) -> Result<Value, Fault> {
        let durability = self.durability;
        let replies = call.send_then(link, Some(&durability.wait(link.patience() / 4))).await?;
        let mut replies = replies.into_sequence().unwrap_or_default().into_iter();
        let (reply, confirmation) =
            (replies.next().unwrap_or(Value::Nil), replies.next().unwrap_or(Value::Nil));
        // A primary that is cut off from its replicas may have been replaced.
        durability.judge(&confirmation).inspect_err(|_| link.abandon(link.drops()))?;
        Ok(reply)
    }
}

impl fmt::Display for Durability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.disk, self.replicas) {
            (false, 0) => f.write_str("none"),
            (false, replicas) => write!(f, "replicas={replicas}"),
            (true, 0) => f.write_str("disk"),
            (true, replicas) => write!(f, "disk,replicas={replicas}"),
        }
    }
}

impl FromStr for Durability {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let replicas = |word: &str| word.strip_prefix("replicas=")?.parse().ok();
        let words = text.to_ascii_lowercase().replace(' ', "");
        let durability = match words.split(',').collect::<Vec<_>>()[..] {
            ["none"] => Some(Self::none()),
            ["disk"] => Some(Self::disk()),
            ["disk", word] | [word, "disk"] => replicas(word).map(Self::disk_and_replicas),
            [word] => replicas(word).map(Self::replicas),
            _ => None,
        };
        durability.ok_or_else(|| {
            let text = quoted(text);
            Error::invalid(format_args!(
                "{text} is not a durability: use none, replicas=N, disk or disk,replicas=N"
            ))
        })
    }
}
