//! Cancels an order that is not paid in time. A delayed job is the timer, and the database decides the race
//! between that job and the payment.

use std::time::Duration;

use windlass::{CancelOutcome, Client, job};

use crate::database::Database;

pub(crate) const SCHEMA: &str =
    "CREATE TABLE orders (id INTEGER PRIMARY KEY, state TEXT NOT NULL DEFAULT 'unpaid')";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Payment {
    /// With what became of the order's timer, unless Redis could not be asked.
    Accepted(Option<CancelOutcome>),
    /// The order is no longer unpaid, so take no money.
    Refused,
}

#[derive(Clone)]
pub(crate) struct Shop {
    pub(crate) client: Client,
    pub(crate) database: Database,
}

impl Shop {
    /// Safe to repeat. Do so after an error, or the order may have no timer.
    pub(crate) async fn place(&self, order: u32, time_to_pay: Duration) -> anyhow::Result<()> {
        self.database.execute("INSERT OR IGNORE INTO orders (id) VALUES (?)", [order]).await?;
        self.client.enqueue(expire_order(order).delay(time_to_pay)).await?;
        Ok(())
    }

    pub(crate) async fn pay(&self, order: u32) -> anyhow::Result<Payment> {
        if !settle(&self.database, order, "paid").await? {
            return Ok(Payment::Refused);
        }
        // This comes second and may fail: a timer that still runs finds the order paid.
        let timer = self.client.cancel_key::<ExpireOrderJob>(&order.to_string()).await;
        Ok(Payment::Accepted(timer.ok()))
    }
}

#[job(queue = "orders", unique = "{order}")]
pub(crate) async fn expire_order(order: u32, database: &Database) -> anyhow::Result<()> {
    settle(database, order, "cancelled").await?;
    Ok(())
}

/// Only the first call for an order changes it, and gives `true`.
async fn settle(database: &Database, order: u32, state: &'static str) -> anyhow::Result<bool> {
    let sql = "UPDATE orders SET state = ? WHERE id = ? AND state = 'unpaid'";
    Ok(database.execute(sql, (state, order)).await? == 1)
}
