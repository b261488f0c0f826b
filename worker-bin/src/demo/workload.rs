//! The jobs of the demo, each with what it must lead to.

use std::path::Path;
use std::time::Duration;

use example_jobs::{build_sales_report, deliver_webhook, send_welcome_email};
use windlass::Job;

use super::audit::Expected;
use super::receiver::{BUSY_ONCE, GONE, WORKING};

pub(super) const JOBS: usize = 4000;

pub(super) struct Planned {
    pub(super) job: Job<()>,
    pub(super) expected: Expected,
    pub(super) is_delayed: bool,
}

/// Writes the files that the reports read into `folder`.
pub(super) fn plan(folder: &Path, receiver_url: &str) -> std::io::Result<Vec<Planned>> {
    let plan_one = |number: usize| {
        // The periods share no factor, so each kind of job meets each fate.
        let (is_doomed, is_delayed) = (number.is_multiple_of(97), number.is_multiple_of(11));
        let (job, output) = match number % 10 {
            0 => report(number, is_doomed, folder)?,
            1..=4 => email(number, is_doomed),
            _ => webhook(number, is_doomed, receiver_url),
        };
        Ok(Planned {
            job: if is_delayed { job.delay(Duration::from_secs(2)) } else { job },
            expected: if is_doomed { Expected::Dead } else { Expected::OutputWith(output) },
            is_delayed,
        })
    };
    (1..=JOBS).map(plan_one).collect()
}

fn email(number: usize, is_doomed: bool) -> (Job<()>, String) {
    let to =
        if is_doomed { format!("user{number}.example.com") } else { format!("user{number}@example.com") };
    (send_welcome_email(to.clone(), format!("User {number}")), format!("<{to}>"))
}

fn report(number: usize, is_doomed: bool, folder: &Path) -> std::io::Result<(Job<()>, String)> {
    let orders = folder.join(format!("orders-{number}.csv"));
    let price = if is_doomed { "free" } else { "3.00" };
    std::fs::write(&orders, format!("product,quantity,price\nRope,{number},{price}\nRope,1,0.50\n"))?;
    Ok((build_sales_report(orders), format!("\nRope,{},{}.50\n", number + 1, number * 3)))
}

fn webhook(number: usize, is_doomed: bool, receiver_url: &str) -> (Job<()>, String) {
    let path = match (is_doomed, number.is_multiple_of(13)) {
        (true, _) => GONE,
        (false, true) => BUSY_ONCE,
        (false, false) => WORKING,
    };
    let event = serde_json::json!({"type": "order.paid", "order": number});
    let body = event.to_string();
    (deliver_webhook(format!("{receiver_url}{path}"), event), body)
}
