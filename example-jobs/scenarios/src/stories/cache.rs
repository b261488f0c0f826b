//! The ways in which a cache lets a crowd through to its database. Entries are aged by cutting their time short.

use std::collections::HashMap;
use std::sync::Arc;

use redis::{AsyncConnectionConfig, Cmd};
use windlass::Client;

use crate::cache::{Cache, Catalog, LoadPriceJob, MISSING_SECONDS, Price, SCHEMA, STALE_SECONDS};
use crate::database::Database;
use crate::stage::{Checks, Stage, alarm, all, drained, tell, until};

const FILE: &str = "products.db";
const QUEUE: &str = "cache";
const PRODUCTS: u32 = 200;
const READERS: usize = 1000;
const INVENTED_IDS: u32 = 10_000;
const POPULAR: u32 = 7;
const WITHDRAWN: u32 = 13;

struct Site {
    client: Client,
    cache: Cache,
    catalog: Arc<Catalog>,
    /// The job's connection, whose calls are the queries that count.
    queried: Database,
    back_office: Database,
}

pub(crate) async fn play(stage: &mut Stage, checks: &mut Checks) -> anyhow::Result<()> {
    let site = Site::open(stage).await?;
    site.warm_up(checks).await?;
    site.expire_under_a_crowd(checks).await?;
    site.go_stale_under_a_crowd(checks).await?;
    site.ask_for_invented_ids(checks).await?;
    site.ask_for_a_missing_row(checks).await
}

impl Site {
    async fn open(stage: &mut Stage) -> anyhow::Result<Self> {
        let (back_office, queried) = (Database::open(FILE)?, Database::open(FILE)?);
        back_office.script(SCHEMA).await?;
        let fill = "WITH RECURSIVE ids (id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM ids WHERE id < ?)
            INSERT INTO products SELECT id, 1000 FROM ids";
        back_office.execute(fill, [PRODUCTS]).await?;

        let patient = AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
        let redis = redis::Client::open(stage.url())?;
        let cache = Cache(redis.get_multiplexed_async_connection_with_config(&patient).await?);
        stage
            .start_worker(|worker| {
                worker.handler::<LoadPriceJob>().state(cache.clone()).state(queried.clone())
            })
            .await?;

        let (client, ids) =
            (stage.connect().await?, back_office.column("SELECT id FROM products", ()).await?);
        let catalog = Arc::new(Catalog::new(client.clone(), cache.clone(), &ids));
        Ok(Self { client, cache, catalog, queried, back_office })
    }

    async fn warm_up(&self, checks: &mut Checks) -> anyhow::Result<()> {
        self.read(1..=PRODUCTS).await?;
        let mut by_minute = HashMap::<i64, u32>::new();
        for id in 1..=PRODUCTS {
            *by_minute.entry(self.seconds_left(id).await? / 60).or_default() += 1;
        }
        tell(format!(
            "{PRODUCTS} prices are loaded together, and will expire in {} different minutes",
            by_minute.len()
        ));
        let busiest = by_minute.into_values().max().unwrap_or_default();
        checks.at_most(
            &format!("of {PRODUCTS} entries expire in the busiest minute"),
            busiest,
            PRODUCTS * 2 / 5,
        );
        Ok(())
    }

    async fn expire_under_a_crowd(&self, checks: &mut Checks) -> anyhow::Result<()> {
        self.set_price(POPULAR, 1100).await?;
        self.leave_seconds(POPULAR, 0).await?;
        let duplicates = async || anyhow::Ok(self.client.admin().queue_stats(QUEUE).await?.totals.duplicates);
        let (before, all_missed) = (self.queried.calls(), duplicates().await? + READERS as u64 - 1);

        // The database answers only once every reader has missed the cache.
        let slowness = self.queried.reserve().await;
        let reading = self.read([POPULAR; READERS]);
        until("every reader waits", async || {
            Ok(duplicates().await? >= all_missed || self.queried.calls() > before + 1)
        })
        .await?;
        alarm(format!(
            "A popular key has expired, and {READERS} readers miss it at once. They all wait for one job"
        ));
        drop(slowness);
        checks.equal(
            "readers of the expired key got the new price",
            count(reading.await?, Some(1100)),
            READERS,
        );
        checks.equal("database query was made for them", self.queries_since(before).await?, 1);
        Ok(())
    }

    async fn go_stale_under_a_crowd(&self, checks: &mut Checks) -> anyhow::Result<()> {
        self.set_price(POPULAR, 1200).await?;
        self.leave_seconds(POPULAR, STALE_SECONDS - 1).await?;
        let (before, slowness) = (self.queried.calls(), self.queried.reserve().await);
        let prices = self.read([POPULAR; READERS]).await?;
        alarm(format!(
            "It goes stale while the database hangs. {READERS} readers get the old price without waiting"
        ));
        drop(slowness);
        checks.equal("readers of the stale key got the old price", count(prices, Some(1100)), READERS);
        checks.equal("database query refreshed it", self.queries_since(before).await?, 1);
        checks.equal(
            "later readers got the new price",
            count(self.read([POPULAR; READERS]).await?, Some(1200)),
            READERS,
        );
        Ok(())
    }

    async fn ask_for_invented_ids(&self, checks: &mut Checks) -> anyhow::Result<()> {
        let before = self.queried.calls();
        let prices = self.read(PRODUCTS + 1..=PRODUCTS + INVENTED_IDS).await?;
        let queries = self.queries_since(before).await?;
        tell(format!(
            "Somebody tries {INVENTED_IDS} ids that never existed. The Bloom filter lets {queries} through"
        ));
        checks.equal("invented ids were not found", count(prices, None), INVENTED_IDS as usize);
        checks.at_most("of them reached the database", queries, INVENTED_IDS as usize / 100);
        Ok(())
    }

    async fn ask_for_a_missing_row(&self, checks: &mut Checks) -> anyhow::Result<()> {
        self.back_office.execute("DELETE FROM products WHERE id = ?", [WITHDRAWN]).await?;
        self.leave_seconds(WITHDRAWN, 0).await?;
        let before = self.queried.calls();
        self.catalog.price(WITHDRAWN).await?;
        let remembered = self.seconds_left(WITHDRAWN).await?;
        let prices = self.read([WITHDRAWN; READERS]).await?;
        tell(format!(
            "A deleted product still passes the filter, so its absence is cached for {remembered} s"
        ));
        checks.equal("readers of the deleted product found nothing", count(prices, None), READERS);
        checks.equal("database query was made for it", self.queries_since(before).await?, 1);
        checks.at_most("seconds until its absence is forgotten", remembered, MISSING_SECONDS);
        Ok(())
    }

    /// Starts a reader for each id.
    fn read(&self, ids: impl IntoIterator<Item = u32>) -> impl Future<Output = anyhow::Result<Vec<Price>>> {
        let read_one = |id| {
            let catalog = self.catalog.clone();
            async move { catalog.price(id).await }
        };
        all("the readers have their answers", ids.into_iter().map(read_one))
    }

    async fn queries_since(&self, before: usize) -> anyhow::Result<usize> {
        drained(&self.client, QUEUE).await?;
        Ok(self.queried.calls() - before)
    }

    async fn set_price(&self, id: u32, cents: u32) -> anyhow::Result<()> {
        self.back_office.execute("UPDATE products SET cents = ? WHERE id = ?", [cents, id]).await.map(drop)
    }

    async fn seconds_left(&self, id: u32) -> anyhow::Result<i64> {
        Ok(Cmd::ttl(Cache::key(id)).query_async(&mut self.cache.0.clone()).await?)
    }

    async fn leave_seconds(&self, id: u32, seconds: i64) -> anyhow::Result<()> {
        Ok(Cmd::expire(Cache::key(id), seconds).exec_async(&mut self.cache.0.clone()).await?)
    }
}

fn count(prices: Vec<Price>, wanted: Price) -> usize {
    prices.into_iter().filter(|&price| price == wanted).count()
}
