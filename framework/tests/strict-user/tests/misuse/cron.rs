use windlass::job;

#[job(cron)]
async fn bare() {}

#[job(cron = 5)]
async fn not_text() {}

#[job(cron(tz = "Europe/Berlin"))]
async fn no_line() {}

#[job(cron(expr = "@daily", zone = "Europe/Berlin"))]
async fn unknown_part() {}

#[job(cron(expr = "@daily", missed = "never"))]
async fn unknown_policy() {}

#[job(cron = "@daily", cron = "@hourly")]
async fn twice() {}

fn main() {}
