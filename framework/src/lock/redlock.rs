use std::fmt;
use std::sync::Arc;

use super::majority::Majority;
use super::servers::Servers;
use super::{Lock, Locker, Unfenced};
use crate::store::LockStore;
use crate::{Client, Error};

/// Locks on a majority of independent servers, so that they survive the loss of the rest. Clones are cheap.
///
/// It offers no fence:
///
/// ```compile_fail,E0599
/// # async fn example(redlock: windlass::Redlock) -> Result<(), windlass::Error> {
/// redlock.lock("report").acquire().await?.fence();
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct Redlock(Arc<Locker>);

impl Redlock {
    /// Takes one client for each server, usually three or five. The default TTL is that of the first.
    ///
    /// Make them with [`connect_lazy`](crate::ClientBuilder::connect_lazy), to start while some are down.
    pub fn new(clients: impl IntoIterator<Item = Client>) -> Result<Self, Error> {
        let (mut voters, mut ttl) = (Vec::<LockStore>::new(), None);
        for client in clients {
            let address = client.address();
            if voters.iter().any(|voter| voter.address() == address) {
                return Err(Error::invalid(format_args!(
                    "the Redlock has {address} twice: give it one client for each independent server"
                )));
            }
            voters.push(client.locker().servers.first().as_voter());
            ttl.get_or_insert(client.locker().default_ttl);
        }
        let ttl =
            ttl.ok_or_else(|| Error::invalid("the Redlock has no server: give it three or five clients"))?;
        Ok(Self(Locker::new(Servers::Many(Majority::new(voters)), ttl, None)))
    }

    /// Names a lock, as [`Client::lock`] does.
    pub fn lock(&self, name: impl AsRef<str>) -> Lock<Unfenced> {
        Lock::new(self.0.clone(), None, name.as_ref())
    }
}

impl fmt::Debug for Redlock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let servers: Vec<_> = self.0.servers.all().iter().map(LockStore::address).collect();
        f.debug_struct("Redlock").field("servers", &servers).finish()
    }
}
