//! Opens a connection to one server, and signs in.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use redis::aio::{MultiplexedConnection, PubSub};
use redis::{AsyncConnectionConfig, ProtocolVersion, RedisConnectionInfo, Value};
use socket2::{SockRef, TcpKeepalive};
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::access::Credentials;
use super::connection::{Callers, Connection, Socket};
use super::node::Node;
use super::sentinel::Sentinels;
use super::sole::Sole;
use super::tls::Tls;
use crate::store::fault::Fault;

/// Sooner than load balancers and NAT forget an idle connection.
const KEEPALIVE: Duration = Duration::from_secs(30);

pub(super) struct Dialer {
    credentials: Credentials,
    db: u32,
    tls: Option<Arc<Tls>>,
    /// Those who must agree that a server is the primary, before a new connection to it is used.
    sentinels: Option<Arc<Sentinels>>,
    /// Rises when a server turns out to be a replica. Connections that only read or listen would not notice.
    pub(super) demotions: watch::Sender<u64>,
}

impl Dialer {
    pub(super) fn new(credentials: Credentials, db: u32, tls: Option<Arc<Tls>>) -> Self {
        Self { credentials, db, tls, sentinels: None, demotions: Default::default() }
    }

    pub(super) fn confirmed_by(self, sentinels: Arc<Sentinels>) -> Self {
        Self { sentinels: Some(sentinels), ..self }
    }

    pub(super) async fn connect(&self, node: &Node, callers: Callers) -> Result<Connection, Fault> {
        let (greeting, socket) = (self.greeting()?, self.socket(node).await?);
        let connection = match callers {
            Callers::Many => {
                let config = AsyncConnectionConfig::new().set_response_timeout(None);
                let opened = MultiplexedConnection::new_with_config(&greeting, socket, config).await;
                let (commands, driver) = opened.map_err(Fault::connecting)?;
                Connection::Shared { commands, _driver: JoinSet::from_iter([driver]) }
            }
            Callers::One => greet(Connection::Sole(Some(Sole::new(socket)).into()), &greeting).await?,
        };
        // Afterwards, so that the server which they name cannot have been replaced and restarted in between.
        if let Some(sentinels) = &self.sentinels {
            sentinels.confirm(node).await?;
        }
        Ok(connection)
    }

    pub(super) async fn subscriber(&self, node: &Node) -> Result<PubSub, Fault> {
        PubSub::new(&self.greeting()?, self.socket(node).await?).await.map_err(Fault::connecting)
    }

    fn greeting(&self) -> Result<RedisConnectionInfo, Fault> {
        let mut greeting = RedisConnectionInfo::default()
            .set_protocol(ProtocolVersion::RESP2)
            .set_skip_set_lib_name()
            .set_db(self.db.into());
        if let Some(username) = &self.credentials.username {
            greeting = greeting.set_username(username);
        }
        if let Some(password) = self.credentials.password().map_err(Fault::Unavailable)? {
            greeting = greeting.set_password(password);
        }
        Ok(greeting)
    }

    async fn socket(&self, node: &Node) -> Result<Box<dyn Socket>, Fault> {
        let unavailable = |error: io::Error| Fault::Unavailable(error.to_string());
        match node {
            Node::Tcp(host, port) => {
                let socket = tcp(host, *port).await.map_err(unavailable)?;
                match &self.tls {
                    Some(tls) => Ok(Box::new(tls.secure(socket, host).await?)),
                    None => Ok(Box::new(socket)),
                }
            }
            #[cfg(unix)]
            Node::Unix(path) => {
                Ok(Box::new(tokio::net::UnixStream::connect(path).await.map_err(unavailable)?))
            }
            #[cfg(not(unix))]
            Node::Unix(_) => Err(unavailable(io::ErrorKind::Unsupported.into())),
        }
    }
}

/// What the `redis` crate does for its own connections.
async fn greet(connection: Connection, greeting: &RedisConnectionInfo) -> Result<Connection, Fault> {
    let say = async |command: &redis::Cmd| match connection.send(command).await.map_err(Fault::connecting)? {
        Value::ServerError(error) => Err(Fault::answered(&error)),
        _ => Ok(()),
    };
    if let Some(password) = greeting.password() {
        let signed_in = say(redis::cmd("AUTH").arg(greeting.username()).arg(password)).await;
        signed_in.map_err(|fault| if fault.is_final() { Fault::WRONG_PASSWORD } else { fault })?;
    }
    if greeting.db() != 0 {
        say(redis::cmd("SELECT").arg(greeting.db())).await?;
    }
    Ok(connection)
}

async fn tcp(host: &str, port: u16) -> io::Result<TcpStream> {
    let socket = TcpStream::connect((host, port)).await?;
    socket.set_nodelay(true)?;
    SockRef::from(&socket).set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE))?;
    Ok(socket)
}
