//! Asks replicas to confirm a lock. `WAIT` stalls its connection, so it never runs where renewals do.

use std::time::Duration;

use redis::Value;

use super::compare::Change;
use super::{Holder, LockStore};
use crate::Error;
use crate::job::time::ceil_ms;
use crate::store::endpoint::Request;
use crate::store::fault::{Fault, odd_reply};
use crate::store::link::Effect;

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
        let renewal = Change::Renew { ttl, fence: None }.script(&self.keys(holder.name), holder.token);
        let renewal = renewal.with_source();
        let wait = redis::cmd("WAIT").arg(replicas).arg(ceil_ms(self.store.patience() / 4)).take();
        let spare = self.store.spare_link().await;
        let attempt = || async {
            let replies = spare.link.request(Request::Then(&renewal, &wait)).await?;
            match replies.as_sequence() {
                Some([_, Value::ServerError(error)]) => Err(Fault::answered(error)),
                _ => Ok(replies),
            }
        };
        let replies = spare.link.persist(Effect::Repeatable, attempt).await?;
        spare.give_back();
        match replies.as_sequence() {
            Some(&[Value::Int(held), Value::Int(count)]) => Ok((held == 1).then_some(count.unsigned_abs())),
            _ => Err(odd_reply()),
        }
    }
}
