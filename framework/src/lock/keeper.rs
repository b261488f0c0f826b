//! The task that takes a lock, renews it and releases it. Callers only signal it, so one that is cancelled or
//! dropped, at any point and on any thread, leaves no lock behind.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, sleep_until, timeout_at};

use super::hold::{Hold, Loss, validity};
use super::locker::runtime_gone;
use super::{LockToken, Locker};
use crate::error::quoted;
use crate::store::{Attempt, Holder, Release};
use crate::{Error, ErrorKind};

type Reply<T> = oneshot::Sender<Result<T, Error>>;

pub(super) enum Outcome<T> {
    Taken(T),
    /// With the time after which it may be free although nobody said so.
    Busy(Duration),
}

impl<T> Outcome<T> {
    pub(super) fn taken(self) -> Option<T> {
        match self {
            Self::Taken(taken) => Some(taken),
            Self::Busy(_) => None,
        }
    }
}

/// Keeps a lock for as long as it lives.
pub(super) struct Keeper {
    pub(super) hold: Arc<Hold>,
    end: oneshot::Sender<Reply<()>>,
}

impl Keeper {
    /// Makes one attempt.
    pub(super) async fn start(
        locker: &Arc<Locker>,
        name: Arc<str>,
        ttl: Duration,
    ) -> Result<Outcome<Self>, Error> {
        let (reply, answer) = oneshot::channel();
        locker.spawn(run(locker.clone(), name, ttl, reply));
        answer.await.unwrap_or_else(|_| Err(runtime_gone()))
    }

    pub(super) async fn release(self) -> Result<(), Error> {
        let (reply, answer) = oneshot::channel();
        _ = self.end.send(reply);
        answer.await.unwrap_or_else(|_| self.hold.check().and(Err(runtime_gone())))
    }
}

async fn run(locker: Arc<Locker>, name: Arc<str>, ttl: Duration, reply: Reply<Outcome<Keeper>>) {
    if reply.is_closed() {
        return;
    }
    let token = LockToken::random();
    let holder = Holder { name: &name, token: token.as_bytes() };
    let (fence, sent) = match take(&locker, holder, ttl).await {
        Ok((Attempt::Taken(fence), sent)) => (fence, sent),
        Ok((Attempt::Busy(left), _)) => {
            _ = reply.send(Ok(Outcome::Busy(left)));
            return;
        }
        Err(error) => {
            _ = reply.send(Err(error));
            // A send that went unanswered may have taken it.
            _ = Box::pin(locker.servers.release(holder, None)).await;
            return;
        }
    };
    let hold = Arc::new(Hold::new(name, token, ttl, fence, sent));
    let (end, mut ended) = oneshot::channel();
    let unattended = Unattended(&hold);
    // If the caller has gone, this drops the keeper, which ends the watch at once.
    _ = reply.send(Ok(Outcome::Taken(Keeper { hold: hold.clone(), end })));

    let asker = tokio::select! {
        biased;
        asker = &mut ended => asker,
        loss = watch(&locker, &hold, sent) => {
            tracing::warn!(lock = %quoted(&hold.name), "a lock was lost");
            hold.declare_lost(loss);
            // No release yet: what is left of the TTL is the holder's time to stop.
            ended.await
        }
    };
    std::mem::forget(unattended);
    let outcome = if hold.is_detached() { hold.check() } else { release(&locker, &hold).await };
    match (asker, outcome) {
        (Ok(asker), outcome) => _ = asker.send(outcome),
        (Err(_), Err(error)) => tracing::debug!(%error, "a dropped guard did not release its lock"),
        (Err(_), Ok(())) => {}
    }
}

/// Gives the time from which the lock's TTL counts.
async fn take(locker: &Locker, holder: Holder<'_>, ttl: Duration) -> Result<(Attempt, Instant), Error> {
    // A slow answer, as after a reconnection, leaves little of the TTL. Asking again starts it afresh.
    for usable in [ttl / 2, validity(ttl)] {
        let sent = Instant::now();
        let attempt = locker.servers.acquire(holder, ttl).await?;
        if matches!(attempt, Attempt::Busy(_)) || sent.elapsed() < usable {
            return Ok((attempt, sent));
        }
    }
    let (name, ttl) = (quoted(holder.name), humantime::format_duration(ttl));
    let message = format_args!("taking the lock {name} used up its TTL of {ttl}: use a longer TTL");
    Err(Error::new(ErrorKind::Unreachable, message))
}

/// The watchdog. It renews after each third of the TTL, until the lock is lost.
async fn watch(locker: &Locker, hold: &Hold, mut renewed: Instant) -> Loss {
    loop {
        sleep_until(renewed + hold.ttl / 3).await;
        // Boxed, because most locks are released before their first renewal.
        match timeout_at(hold.valid_until(), Box::pin(renew(locker, hold))).await {
            Ok(Ok(sent)) => renewed = sent,
            Ok(Err(loss)) => return loss,
            Err(_) => return Loss::NotRenewed,
        }
    }
}

async fn renew(locker: &Locker, hold: &Hold) -> Result<Instant, Loss> {
    loop {
        hold.loss().map_or(Ok(()), Err)?;
        let sent = Instant::now();
        match locker.servers.renew(hold.holder(), hold.ttl, hold.fence, hold.ttl / 4).await {
            Ok(true) => return hold.renewed(sent).map(|()| sent),
            Ok(false) => return Err(Loss::Gone),
            Err(error) => tracing::debug!(lock = %quoted(&hold.name), %error, "a renewal failed"),
        }
        sleep((hold.ttl / 20).min(Duration::from_secs(1))).await;
    }
}

async fn release(locker: &Locker, hold: &Hold) -> Result<(), Error> {
    // Judged before the send: the holder has stopped by now, however long the answer takes.
    let was_held = hold.check();
    let released = locker.servers.release(hold.holder(), hold.fence).await;
    was_held?;
    match released? {
        Release::Done | Release::Unsure => Ok(()),
        Release::NotHeld => Err(Loss::Gone.into_error(&hold.name)),
    }
}

/// Tells the holder if the task is dropped with its runtime.
struct Unattended<'a>(&'a Hold);

impl Drop for Unattended<'_> {
    fn drop(&mut self) {
        self.0.declare_lost(Loss::RuntimeGone);
    }
}
