use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::{Client, Shared};
use crate::Error;
use crate::job::check_key_part;
use crate::lock::{Locker, check_ttl};
use crate::store::{Endpoint, LockMode, LockStore, Store};

/// Well inside the ten minutes for which Redis remembers a call, so that a resend is always recognised.
const LONGEST_TIMEOUT: Duration = Duration::from_secs(5 * 60);

/// The settings of a [`Client`].
#[must_use]
pub struct ClientBuilder {
    url: String,
    namespace: String,
    username: Option<String>,
    password: Option<String>,
    timeout: Duration,
    max_payload: usize,
    lock_mode: LockMode,
    lock_ttl: Duration,
}

impl ClientBuilder {
    pub(super) fn new(url: String) -> Self {
        Self {
            url,
            namespace: Client::DEFAULT_NAMESPACE.into(),
            username: None,
            password: None,
            timeout: Client::DEFAULT_TIMEOUT,
            max_payload: Client::DEFAULT_MAX_PAYLOAD,
            lock_mode: LockMode::Auto,
            lock_ttl: Client::DEFAULT_LOCK_TTL,
        }
    }

    /// The start of every key, so that applications can share a Redis. The default is `windlass`.
    pub fn namespace(mut self, namespace: impl Into<String>) -> Self {
        self.namespace = namespace.into();
        self
    }

    /// The ACL user, in place of one in the URL.
    pub fn username(mut self, username: impl Into<String>) -> Self {
        self.username = Some(username.into());
        self
    }

    /// The password, in place of one in the URL. It needs no percent-encoding here.
    pub fn password(mut self, password: impl Into<String>) -> Self {
        self.password = Some(password.into());
        self
    }

    /// How long a call keeps trying while Redis is out of reach: 5 s by default, at most 5 minutes.
    /// One reply may take half of it.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// The most bytes that a job's arguments may take as JSON. The default is 1 MiB.
    pub fn max_payload(mut self, bytes: usize) -> Self {
        self.max_payload = bytes;
        self
    }

    /// Forces the commands that release and renew locks. By default the best that the server has are used.
    pub fn lock_mode(mut self, mode: LockMode) -> Self {
        self.lock_mode = mode;
        self
    }

    /// The [`ttl`](crate::Lock::ttl) of a lock that sets none. The default is 10 s.
    pub fn lock_ttl(mut self, ttl: Duration) -> Self {
        self.lock_ttl = ttl;
        self
    }

    /// Connects, and fails if Redis does not answer.
    pub async fn connect(self) -> Result<Client, Error> {
        let client = self.connect_lazy()?;
        client.store().connect().await?;
        Ok(client)
    }

    /// Checks the settings and connects on first use, for a program that must start while Redis is down.
    pub fn connect_lazy(self) -> Result<Client, Error> {
        check_key_part("namespace", &self.namespace)?;
        if self.timeout.is_zero() || self.timeout > LONGEST_TIMEOUT {
            let timeout = humantime::format_duration(self.timeout);
            return Err(Error::invalid(format_args!(
                "the Redis timeout is {timeout}: use more than 0s and at most 5m"
            )));
        }
        check_ttl(self.lock_ttl)?;
        let endpoint = Endpoint::new(&self.url, self.username.as_deref(), self.password.as_deref())?;
        let store = Store::new(endpoint, &self.namespace, self.timeout);
        let locker = Locker::on_one(LockStore::new(&store, self.lock_mode), self.lock_ttl);
        let max_payload = self.max_payload;
        Ok(Client(Arc::new(Shared { store, locker, max_payload, batchers: Default::default() })))
    }
}

/// Leaves out the URL and the password.
impl fmt::Debug for ClientBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClientBuilder").field("namespace", &self.namespace).finish_non_exhaustive()
    }
}
