//! Sells a few items to many buyers. The lock takes the buyers in turn, and its fence lets the database refuse
//! a holder that was paused for so long that it lost the lock.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{bail, ensure};
use rusqlite::Connection;
use serde::{Deserialize, Serialize};
use windlass::{JobContext, job};

use crate::database::Database;

pub(crate) const SCHEMA: &str = "
    CREATE TABLE stock (remaining INTEGER NOT NULL, fence INTEGER NOT NULL DEFAULT 0);
    CREATE TABLE sales (buyer INTEGER PRIMARY KEY);
    CREATE TABLE refused_writes (buyer INTEGER NOT NULL, fence INTEGER NOT NULL);";

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Answer {
    Bought,
    SoldOut,
}

/// A call to another service between the read and the write, which is why one transaction will not do.
pub(crate) trait Payments: Send + Sync {
    /// It may be called again for the same buyer, and for one who then gets no item.
    fn authorize(&self, buyer: u32) -> anyhow::Result<()>;
}

#[job(queue = "sale", backoff = "1s")]
pub(crate) async fn buy(
    buyer: u32,
    database: &Database,
    payments: &Arc<dyn Payments>,
    ctx: &JobContext,
) -> anyhow::Result<Answer> {
    // Most buyers come too late, and need no lock to learn that.
    if let Some(answer) = database.call(move |connection| settled(connection, buyer)).await? {
        return Ok(answer);
    }
    let guard = ctx.lock("stock").ttl(Duration::from_secs(2)).acquire().await?;
    let (fence, payments) = (i64::try_from(guard.fence())?, payments.clone());
    database.call(move |connection| sell(connection, &*payments, buyer, fence)).await
}

/// The answer, if nothing can change it any more. A job that runs again finds its own sale here.
fn settled(connection: &Connection, buyer: u32) -> anyhow::Result<Option<Answer>> {
    let sql = "SELECT EXISTS (SELECT 1 FROM sales WHERE buyer = ?), remaining FROM stock";
    Ok(match connection.query_row(sql, [buyer], |row| <(bool, u32)>::try_from(row))? {
        (true, _) => Some(Answer::Bought),
        (false, 0) => Some(Answer::SoldOut),
        (false, _) => None,
    })
}

fn sell(
    connection: &mut Connection,
    payments: &dyn Payments,
    buyer: u32,
    fence: i64,
) -> anyhow::Result<Answer> {
    // The fence goes in before the read, so that no earlier holder can change what is read.
    let is_newest = connection.execute("UPDATE stock SET fence = ?1 WHERE fence <= ?1", [fence])? == 1;
    ensure!(is_newest, "the lock has passed to another buyer");
    let remaining: u32 = connection.query_row("SELECT remaining FROM stock", (), |row| row.get(0))?;
    if let Some(answer) = settled(connection, buyer)? {
        return Ok(answer);
    }

    payments.authorize(buyer)?;

    let write = connection.transaction()?;
    if write.execute("UPDATE stock SET remaining = ? - 1 WHERE fence = ?", (remaining, fence))? == 0 {
        write.execute("INSERT INTO refused_writes VALUES (?, ?)", (buyer, fence))?;
        write.commit()?;
        bail!("the database refused the stale fence {fence}");
    }
    write.execute("INSERT INTO sales VALUES (?)", [buyer])?;
    write.commit()?;
    Ok(Answer::Bought)
}
