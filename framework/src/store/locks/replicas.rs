//! Asks replicas to confirm a lock. `WAIT` stalls its connection, so it never runs where renewals do.

use std::time::Duration;

use parking_lot::Mutex;
use redis::Value;
use tokio::sync::Semaphore;

use super::compare::Change;
use super::{Holder, LockStore};
use crate::Error;
use crate::job::time::ceil_ms;
use crate::store::fault::{Fault, odd_reply};
use crate::store::link::{Effect, Link};

const MOST_LINKS: usize = 16;

pub(super) struct SpareLinks {
    idle: Mutex<Vec<Link>>,
    room: Semaphore,
}

impl Default for SpareLinks {
    fn default() -> Self {
        Self { idle: Mutex::default(), room: Semaphore::new(MOST_LINKS) }
    }
}

impl LockStore {
    /// Gives how many replicas have the lock, or `None` if the token no longer holds it.
    ///
    /// `WAIT` covers only the writes of its own connection, so a renewal goes before it. A replica that has
    /// the renewal has the acquire too.
    pub(crate) async fn confirm(
        &self,
        holder: Holder<'_>,
        ttl: Duration,
        replicas: u32,
    ) -> Result<Option<u64>, Error> {
        let (spare, patience) = (&self.spare_links, self.store.patience());
        let renewal = Change::Renew { ttl, fence: None }.script(&self.keys(holder.name), holder.token);
        let mut commands = redis::pipe();
        commands.add_command(renewal.with_source()).cmd("WAIT").arg(replicas).arg(ceil_ms(patience / 4));

        let _room = spare.room.acquire().await;
        let idle = spare.idle.lock().pop();
        let link = idle.unwrap_or_else(|| Link::new(self.store.link.endpoint().clone(), patience));
        let attempt = || async {
            let replies = link.send_all(&commands).await?;
            match replies.as_sequence() {
                Some([_, Value::ServerError(error)]) => Err(Fault::answered(error)),
                _ => Ok(replies),
            }
        };
        let replies = link.persist(Effect::Repeatable, attempt).await?;
        // Not after an error, when it may still be blocked.
        spare.idle.lock().push(link);
        match replies.as_sequence() {
            Some(&[Value::Int(held), Value::Int(count)]) => Ok((held == 1).then_some(count.unsigned_abs())),
            _ => Err(odd_reply()),
        }
    }
}
