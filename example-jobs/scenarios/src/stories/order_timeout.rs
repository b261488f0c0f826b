//! Orders that are paid early, never, and at the last moment. A slow database decides two of the races, so that
//! each side wins on any machine.

use std::collections::BTreeSet;
use std::ops::Range;
use std::time::Duration;

use tokio::time::sleep;
use windlass::CancelOutcome;

use crate::database::Database;
use crate::order_timeout::{ExpireOrderJob, Payment, SCHEMA, Shop};
use crate::stage::{Checks, Stage, alarm, all, drained, tell, until};

const FILE: &str = "orders.db";
const QUEUE: &str = "orders";

const PAID_EARLY: Range<u32> = 0..20;
const NEVER_PAID: Range<u32> = 20..40;
const SLOW_TIMER: Range<u32> = 40..50;
const SLOW_PAYMENT: Range<u32> = 50..60;
const FREE_RACE: Range<u32> = 60..160;

/// The database's own record of each write, which the pattern knows nothing of.
const AUDIT: &str = "
    CREATE TABLE placings (id INTEGER, at REAL);
    CREATE TABLE settlings (id INTEGER, at REAL);
    CREATE TRIGGER placed AFTER INSERT ON orders BEGIN INSERT INTO placings VALUES (new.id, unixepoch('subsec')); END;
    CREATE TRIGGER settled AFTER UPDATE ON orders BEGIN INSERT INTO settlings VALUES (new.id, unixepoch('subsec')); END;";

pub(crate) async fn play(stage: &mut Stage, checks: &mut Checks) -> anyhow::Result<()> {
    let shop = Shop { client: stage.connect().await?, database: Database::open(FILE)? };
    shop.database.script(SCHEMA).await?;
    shop.database.script(AUDIT).await?;
    let timers_database = Database::open(FILE)?;
    stage.start_worker(|worker| worker.handler::<ExpireOrderJob>().state(timers_database.clone())).await?;

    // A payment's place in this list is its order's id.
    let mut payments = pay_early(&shop, checks).await?;
    payments.extend(never_pay(&shop, checks).await?);
    payments.extend(race_a_slow_timer(&shop, &timers_database, checks).await?);
    payments.extend(race_a_slow_payment(&shop, checks).await?);
    payments.extend(race_freely(&shop).await?);

    let paid = BTreeSet::from_iter(
        shop.database.column::<u32>("SELECT id FROM orders WHERE state = 'paid'", ()).await?,
    );
    let agreed = (0..)
        .zip(&payments)
        .filter(|&(order, &payment)| paid.contains(&order) == (payment != Payment::Refused));
    let once = "SELECT count(*) FROM (SELECT id FROM settlings GROUP BY id HAVING count(*) = 1)";
    checks.equal("orders were settled exactly once", shop.database.number(once).await?, FREE_RACE.end);
    checks.equal("payers were told what the database holds", agreed.count(), FREE_RACE.end as usize);
    Ok(())
}

async fn pay_early(shop: &Shop, checks: &mut Checks) -> anyhow::Result<Vec<Payment>> {
    place(shop, PAID_EARLY, Duration::from_secs(15 * 60)).await?;
    let payments = pay(shop, PAID_EARLY).await?;
    tell(format!(
        "{} orders have 15 minutes, and are paid at once: each payment cancels its timer by key",
        PAID_EARLY.len()
    ));
    let cancelled = count(&payments, Payment::Accepted(Some(CancelOutcome::Cancelled)));
    checks.equal("early payments cancelled their timer", cancelled, PAID_EARLY.len());
    checks.equal("of those timers are left", shop.client.admin().queue_stats(QUEUE).await?.unfinished(), 0);
    Ok(payments)
}

async fn never_pay(shop: &Shop, checks: &mut Checks) -> anyhow::Result<Vec<Payment>> {
    place(shop, NEVER_PAID, Duration::from_secs(1)).await?;
    drained(&shop.client, QUEUE).await?;
    tell(format!(
        "{} orders have a second, and are not paid in it: their timers cancel them",
        NEVER_PAID.len()
    ));
    // Redis and SQLite each round to a millisecond.
    let on_time = "SELECT count(*) FROM orders JOIN placings USING (id) JOIN settlings USING (id)
        WHERE state = 'cancelled' AND settlings.at - placings.at > 0.997";
    checks.equal(
        "unpaid orders were cancelled, and none early",
        shop.database.number(on_time).await? as usize,
        NEVER_PAID.len(),
    );
    pay(shop, NEVER_PAID).await
}

async fn race_a_slow_timer(
    shop: &Shop,
    timers_database: &Database,
    checks: &mut Checks,
) -> anyhow::Result<Vec<Payment>> {
    let (slowness, calls) = (timers_database.reserve().await, timers_database.calls() + SLOW_TIMER.len());
    place(shop, SLOW_TIMER, Duration::ZERO).await?;
    until("the timers are about to write", async || Ok(timers_database.calls() >= calls)).await?;
    let payments = pay(shop, SLOW_TIMER).await?;
    drop(slowness);
    drained(&shop.client, QUEUE).await?;
    alarm(format!("{} payments overtake a timer that is already running", SLOW_TIMER.len()));
    let won = count(&payments, Payment::Accepted(Some(CancelOutcome::Running)));
    checks.equal("races with a slow timer were won by the payment", won, SLOW_TIMER.len());
    Ok(payments)
}

async fn race_a_slow_payment(shop: &Shop, checks: &mut Checks) -> anyhow::Result<Vec<Payment>> {
    let slow_shop = Shop { client: shop.client.clone(), database: Database::open(FILE)? };
    let slowness = slow_shop.database.reserve().await;
    // The orders exist before the payments begin, and get their timers after that.
    for order in SLOW_PAYMENT {
        shop.database.execute("INSERT INTO orders (id) VALUES (?)", [order]).await?;
    }
    let paying = pay(&slow_shop, SLOW_PAYMENT);
    until("the payments are about to write", async || Ok(slow_shop.database.calls() >= SLOW_PAYMENT.len()))
        .await?;
    place(shop, SLOW_PAYMENT, Duration::ZERO).await?;
    drained(&shop.client, QUEUE).await?;
    drop(slowness);
    let payments = paying.await?;
    alarm(format!("{} timers overtake a payment that has already begun", SLOW_PAYMENT.len()));
    checks.equal(
        "races with a slow payment were won by the timer",
        count(&payments, Payment::Refused),
        SLOW_PAYMENT.len(),
    );
    Ok(payments)
}

/// No check depends on who wins these.
async fn race_freely(shop: &Shop) -> anyhow::Result<Vec<Payment>> {
    let race = |order| {
        let shop = shop.clone();
        async move {
            shop.place(order, Duration::from_millis(300)).await?;
            sleep(Duration::from_millis(fastrand::u64(100..700))).await;
            shop.pay(order).await
        }
    };
    let payments = all("the races are over", FREE_RACE.map(race)).await?;
    drained(&shop.client, QUEUE).await?;
    let (races, lost) = (FREE_RACE.len(), count(&payments, Payment::Refused));
    tell(format!(
        "{races} more are paid around their deadline: the payment wins {}, and the timer {lost}",
        races - lost
    ));
    Ok(payments)
}

async fn place(shop: &Shop, orders: Range<u32>, time_to_pay: Duration) -> anyhow::Result<()> {
    for order in orders {
        shop.place(order, time_to_pay).await?;
    }
    Ok(())
}

fn pay(shop: &Shop, orders: Range<u32>) -> impl Future<Output = anyhow::Result<Vec<Payment>>> {
    let pay_one = |order| {
        let shop = shop.clone();
        async move { shop.pay(order).await }
    };
    all("the payments are answered", orders.map(pay_one))
}

fn count(payments: &[Payment], kind: Payment) -> usize {
    payments.iter().filter(|&&payment| payment == kind).count()
}
