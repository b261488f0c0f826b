//! One worker is frozen and one is killed, each while it holds the lock and is about to write.

pub(crate) mod seller;

use std::collections::BTreeSet;

use anyhow::Context;
use rustix::process::Signal;
use windlass::JobHandle;

use self::seller::Seller;
use crate::database::Database;
use crate::flash_sale::{Answer, SCHEMA, buy};
use crate::stage::{Checks, Stage, alarm, all, drained, tell, until};

const FILE: &str = "sale.db";
const BUYERS: u32 = 5000;
const ITEMS: u32 = 100;
const SALES_BEFORE_TROUBLE: u32 = 30;

pub(crate) async fn play(stage: &mut Stage, checks: &mut Checks) -> anyhow::Result<()> {
    let (client, database) = (stage.connect().await?, Database::open(FILE)?);
    database.script(SCHEMA).await?;
    database.execute("INSERT INTO stock (remaining) VALUES (?)", [ITEMS]).await?;
    let remaining = async || database.number("SELECT remaining FROM stock").await;
    let buyers = client.enqueue_many((0..BUYERS).map(buy)).await?;
    tell(format!("{BUYERS} buyers want {ITEMS} items"));

    // One after the other, or the second might sell everything before the first has had the lock.
    let mut frozen = Seller::start(stage, Some(SALES_BEFORE_TROUBLE))?;
    let stale_buyer = frozen.halted().await?;
    stage.signal(frozen.pid, Signal::STOP)?;
    let stale_stock = remaining().await?;
    alarm(format!(
        "Froze worker {} with SIGSTOP: it holds the lock, and has read a stock of {stale_stock}",
        frozen.pid
    ));

    let mut killed = Seller::start(stage, Some(SALES_BEFORE_TROUBLE))?;
    killed.halted().await?;
    tell(format!(
        "The lock expired. Worker {} took it, and sold until {} were left",
        killed.pid,
        remaining().await?
    ));
    stage.signal(killed.pid, Signal::KILL)?;
    alarm(format!("Killed worker {} with SIGKILL, in the middle of a sale", killed.pid));

    let others = [Seller::start(stage, None)?, Seller::start(stage, None)?];
    until("the items are sold out", async || Ok(remaining().await? == 0)).await?;
    tell(format!("The lock expired again. Workers {} and {} sold the rest", others[0].pid, others[1].pid));

    frozen.go_on().await?;
    stage.signal(frozen.pid, Signal::CONT)?;
    alarm(format!(
        "Woke worker {} with SIGCONT: it tries to sell one more, and to store a stock of {}",
        frozen.pid,
        stale_stock - 1
    ));
    let refusals = async || {
        database.column::<i64>("SELECT fence FROM refused_writes WHERE buyer = ?", [stale_buyer]).await
    };
    until("the woken worker has tried to write", async || {
        Ok(!refusals().await?.is_empty() || remaining().await? != 0)
    })
    .await?;
    let refused = refusals().await?;
    if let Some(fence) = refused.first() {
        tell(format!("The database refused its fence, {fence}"));
    }

    tell("The three workers that are left answer the other buyers");
    let queue = drained(&client, "sale").await?;
    let sold = BTreeSet::from_iter(database.column::<u32>("SELECT buyer FROM sales", ()).await?);
    let answers = answers(buyers).await?;
    let told = |answer, has_item| {
        (0..)
            .zip(&answers)
            .filter(|&(buyer, its)| *its == answer && sold.contains(&buyer) == has_item)
            .count()
    };
    checks.equal("items sold, each to another buyer", sold.len(), ITEMS as usize);
    checks.equal("items left", remaining().await?, 0);
    checks.equal("buyers have an item, and were told so", told(Answer::Bought, true), ITEMS as usize);
    checks.equal(
        "buyers have none, and were told so",
        told(Answer::SoldOut, false),
        (BUYERS - ITEMS) as usize,
    );
    checks.at_least("write of the frozen worker refused", refused.len(), 1);
    checks.at_least("jobs recovered from the frozen and the killed worker", queue.totals.recovered, 1);
    Ok(())
}

async fn answers(buyers: Vec<JobHandle<Answer>>) -> anyhow::Result<Vec<Answer>> {
    let mut answers = Vec::new();
    for some in buyers.chunks(250) {
        let results = some
            .iter()
            .cloned()
            .map(|buyer| async move { buyer.try_result().await?.context("a buyer has no answer") });
        answers.extend(all("the answers are read", results).await?);
    }
    Ok(answers)
}
