//! Three realistic jobs for Windlass, written on its public API alone.
//!
//! | Job | Queue | State | Shows |
//! |---|---|---|---|
//! | [`send_welcome_email`] | `mail` | [`Mailer`] | Telling a permanent failure from a passing one |
//! | [`build_sales_report`] | `reports` | [`Reports`] | A blocking handler that can be cancelled |
//! | [`deliver_webhook`] | `webhooks` | [`Webhooks`] | Letting the other side choose when to retry |
//!
//! A job runs at least once, so each of these uses its job id to make a second run harmless.
//!
//! ```no_run
//! # async fn sign_up(client: windlass::Client) -> anyhow::Result<()> {
//! client.enqueue(example_jobs::send_welcome_email("ada@example.com".into(), "Ada".into())).await?;
//! # Ok(())
//! # }
//! ```

mod folder;
mod mail;
mod report;
mod settings;
mod webhook;

pub use mail::{Mailer, SendWelcomeEmailJob, send_welcome_email};
pub use report::{BuildSalesReportJob, Reports, build_sales_report};
pub use webhook::{DeliverWebhookJob, Webhooks, deliver_webhook};
