//! The `windlass` binary: the daemon, linked with the example jobs, and a demo of them.

mod demo;

use std::process::ExitCode;

use example_jobs::{BuildSalesReportJob, DeliverWebhookJob, Mailer, Reports, SendWelcomeEmailJob, Webhooks};
use windlass_daemon::Daemon;

#[tokio::main]
async fn main() -> ExitCode {
    // The scenarios of the demo link handlers too, which only their own workers run.
    Daemon::new()
        .handler::<SendWelcomeEmailJob>()
        .handler::<BuildSalesReportJob>()
        .handler::<DeliverWebhookJob>()
        .try_state(async || Mailer::from_env())
        .try_state(async || Reports::from_env())
        .try_state(async || Webhooks::from_env())
        .command("demo", demo::ABOUT, demo::run)
        .run()
        .await
}
