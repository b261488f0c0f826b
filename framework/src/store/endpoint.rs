use redis::io::tcp::TcpSettings;
use redis::{ConnectionAddr, IntoConnectionInfo, ProtocolVersion};

use crate::Error;

const URL_FORMS: &str = "use redis://[USER:PASSWORD@]HOST[:PORT][/DB] or unix:///PATH, \
                         with `#`, `/`, `?`, `@` and `%` in a password percent-encoded";

/// Where Redis is, and how to sign in.
#[derive(Clone)]
pub(crate) struct Endpoint {
    client: redis::Client,
    address: String,
}

impl Endpoint {
    /// No error repeats the URL: when it does not parse, nobody knows which part is the password.
    pub(crate) fn new(url: &str, username: Option<&str>, password: Option<&str>) -> Result<Self, Error> {
        let bad_url = |cause: &str| Error::invalid(format_args!("bad Redis URL ({cause}): {URL_FORMS}"));
        let bad =
            |error: redis::RedisError| bad_url(error.to_string().trim_end_matches(" - InvalidClientConfig"));
        let info = url.into_connection_info().map_err(bad)?;
        // In `redis://user:123#4@host` the start of the password would be taken for a port, and printed.
        let cut_short = url.split_once(['#', '?']).is_some_and(|(_, rest)| rest.contains('@'));
        if cut_short && matches!(info.addr(), ConnectionAddr::Tcp(..)) {
            return Err(bad_url("`#` or `?` comes before `@`"));
        }

        let mut settings =
            info.redis_settings().clone().set_protocol(ProtocolVersion::RESP2).set_skip_set_lib_name();
        if let Some(username) = username {
            settings = settings.set_username(username);
        }
        if let Some(password) = password {
            settings = settings.set_password(password);
        }
        let address = info.addr().to_string();
        let info =
            info.set_redis_settings(settings).set_tcp_settings(TcpSettings::default().set_nodelay(true));
        Ok(Self { client: redis::Client::open(info).map_err(bad)?, address })
    }

    pub(super) fn address(&self) -> &str {
        &self.address
    }

    pub(super) fn client(&self) -> &redis::Client {
        &self.client
    }
}
