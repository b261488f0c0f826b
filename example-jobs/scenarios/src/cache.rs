//! A cache in Redis that shields its database. One unique job loads a product, however many readers want it.

use std::ops::Range;

use fastbloom::BloomFilter;
use redis::aio::MultiplexedConnection;
use windlass::{Client, job};

use crate::database::Database;

pub(crate) const SCHEMA: &str = "CREATE TABLE products (id INTEGER PRIMARY KEY, cents INTEGER NOT NULL)";

/// Drawn at random, so that entries that were loaded together do not expire together.
const FRESH_SECONDS: Range<i64> = 600..900;
/// For this long after that, an entry is still served while a job refreshes it.
pub(crate) const STALE_SECONDS: i64 = 300;
/// How long it remembers that a row is missing.
pub(crate) const MISSING_SECONDS: i64 = 60;

/// The price in cents, or `None` if there is no such product.
pub(crate) type Price = Option<u32>;

/// What readers use. It has no way to the database but the job.
pub(crate) struct Catalog {
    client: Client,
    cache: Cache,
    ids: BloomFilter,
}

impl Catalog {
    pub(crate) fn new(client: Client, cache: Cache, ids: &[u32]) -> Self {
        Self { client, cache, ids: BloomFilter::with_false_pos(0.001).items(ids) }
    }

    pub(crate) async fn price(&self, id: u32) -> anyhow::Result<Price> {
        if !self.ids.contains(&id) {
            return Ok(None);
        }
        match self.cache.get(id).await? {
            Entry::Fresh(price) => Ok(price),
            Entry::Stale(price) => {
                self.client.enqueue(load_price(id)).await?;
                Ok(price)
            }
            // A duplicate gets the handle of the job that is there already, so all wait for one result.
            Entry::Absent => Ok(self.client.enqueue(load_price(id)).await?.result().await?),
        }
    }
}

#[job(queue = "cache", unique = "{id}", keep = "1m", retries = 2, backoff = "100ms")]
pub(crate) async fn load_price(id: u32, cache: &Cache, database: &Database) -> anyhow::Result<Price> {
    // A reader may have looked just before the last job for this id ended.
    if let Entry::Fresh(price) = cache.get(id).await? {
        return Ok(price);
    }
    let price = database.column("SELECT cents FROM products WHERE id = ?", [id]).await?.pop();
    cache.put(id, price).await?;
    Ok(price)
}

#[derive(Clone)]
pub(crate) struct Cache(pub(crate) MultiplexedConnection);

enum Entry {
    Fresh(Price),
    Stale(Price),
    Absent,
}

impl Cache {
    pub(crate) fn key(id: u32) -> String {
        format!("price:{id}")
    }

    /// An entry's age is read from the time that it has left, so only the clock of Redis counts.
    async fn get(&self, id: u32) -> anyhow::Result<Entry> {
        let (key, mut redis) = (Self::key(id), self.0.clone());
        let (json, seconds_left): (Option<String>, i64) =
            redis::pipe().atomic().get(&key).ttl(&key).query_async(&mut redis).await?;
        Ok(match json.as_deref().map(serde_json::from_str::<Price>).transpose()? {
            Some(price @ Some(_)) if seconds_left < STALE_SECONDS => Entry::Stale(price),
            Some(price) => Entry::Fresh(price),
            None => Entry::Absent,
        })
    }

    async fn put(&self, id: u32, price: Price) -> anyhow::Result<()> {
        let seconds = match price {
            Some(_) => fastrand::i64(FRESH_SECONDS) + STALE_SECONDS,
            None => MISSING_SECONDS,
        };
        let set = redis::Cmd::set_ex(Self::key(id), serde_json::to_string(&price)?, seconds.try_into()?);
        Ok(set.exec_async(&mut self.0.clone()).await?)
    }
}
