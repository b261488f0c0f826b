//! The least that a reliable queue on Redis Streams can do: read, run, `XACK` and `XDEL`.
//!
//! It has no job ids, retries or recovery. It shows what Redis itself costs.

mod producer;
mod worker;

use driver_common::{Mode, Options};
use redis::aio::MultiplexedConnection;
use redis::io::tcp::TcpSettings;
use redis::{AsyncConnectionConfig, Client, IntoConnectionInfo};

const STREAM: &str = "q";
const DELAYED: &str = "q:delayed";

async fn connect(options: &Options) -> MultiplexedConnection {
    let address = options.redis_url().into_connection_info().expect("a valid URL");
    let address = address.set_tcp_settings(TcpSettings::default().set_nodelay(true));
    let config = AsyncConnectionConfig::new().set_response_timeout(None);
    let client = Client::open(address).expect("a valid address");
    client.get_multiplexed_async_connection_with_config(&config).await.expect("connect")
}

fn main() {
    driver_common::run(&["lanes", "count"], async |options| match options.mode {
        Mode::Work => worker::work(options).await,
        _ => driver_common::produce(options, producer::BareLoop(connect(options).await)).await,
    });
}
