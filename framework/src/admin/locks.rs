use std::time::Duration;

use futures_util::future::try_join_all;
use serde::Serialize;

use super::Admin;
use crate::job::time;
use crate::store::LockStore;
use crate::{Error, ErrorKind};

const MOST_LOCKS: usize = 1000;

/// The locks that are held in a namespace.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct HeldLocks {
    /// By name.
    pub locks: Vec<HeldLock>,
    /// `false` if the search ended early, at about 1,000 locks or 200,000 keys of a primary.
    pub is_complete: bool,
}

/// A held lock, without its token.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct HeldLock {
    /// Its name.
    pub name: String,
    /// As [`LockInfo::expires_in`](crate::LockInfo::expires_in).
    #[serde(rename = "expires_in_ms", serialize_with = "time::as_optional_ms")]
    pub expires_in: Option<Duration>,
    /// As [`LockInfo::fence`](crate::LockInfo::fence).
    pub fence: Option<u64>,
}

impl Admin {
    /// Searches for held locks with `SCAN`, which the ACL must allow.
    pub async fn locks(&self) -> Result<HeldLocks, Error> {
        let denied = || {
            Error::new(ErrorKind::Refused, "Redis refused to list the locks: allow `scan` in the user's ACL")
        };
        let (names, is_complete) =
            LockStore::for_looking(&self.store).names(MOST_LOCKS).await?.ok_or_else(denied)?;
        let found = try_join_all(names.into_iter().map(|name| self.held_lock(name))).await?;
        Ok(HeldLocks { locks: found.into_iter().flatten().collect(), is_complete })
    }

    pub(super) async fn held_lock(&self, name: String) -> Result<Option<HeldLock>, Error> {
        let read = LockStore::for_looking(&self.store).show(&name).await?;
        Ok(read.is_held.then_some(HeldLock { name, expires_in: read.expires_in, fence: read.fence }))
    }
}
