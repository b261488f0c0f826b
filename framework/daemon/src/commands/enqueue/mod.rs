//! `enqueue`

mod file;
mod ledger;
mod lines;
mod spool;

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde_json::json;

use crate::context::Context;
use crate::failure::Failure;
use crate::operations::Caller;
use crate::operations::template::{Order, Template};
use crate::values;

#[derive(clap::Args)]
pub(crate) struct Enqueue {
    /// The handler's name. One that is not linked into this program needs --queue
    name: String,
    /// The arguments, as a JSON object keyed by parameter name
    #[arg(id = "arguments", value_name = "JSON", default_value = "{}", conflicts_with = "file")]
    arguments: String,
    /// The queue, in place of the handler's own
    #[arg(long)]
    queue: Option<String>,
    /// Run it after this long, such as 30s or 2h
    #[arg(long, value_name = "DURATION", value_parser = values::duration, allow_hyphen_values = true)]
    delay: Option<Duration>,
    /// Run it at this time, such as 2030-01-31T09:00:00Z
    #[arg(long, value_name = "TIME", value_parser = values::time, conflicts_with = "delay")]
    at: Option<SystemTime>,
    /// Enqueue one job for each line of this file, a JSON object a line; - is standard input
    #[arg(long, value_name = "ARGS.jsonl")]
    file: Option<PathBuf>,
}

impl Enqueue {
    pub(super) async fn run(self, context: &mut Context) -> Result<(), Failure> {
        let order = Order {
            name: &self.name,
            queue: self.queue.as_deref(),
            delay: self.delay,
            at: self.at,
            caller: Caller::CommandLine,
            is_from_file: self.file.is_some(),
        };
        let template = Template::new(order, context.lazy_client()?)?;
        if let Some(path) = &self.file {
            return file::enqueue(context, &template, path).await;
        }
        let job = template.job(self.arguments.trim())?;
        let handle = context.connect().await?.enqueue(job).await?;
        let id = handle.id();
        let printed = if context.json {
            context.output.json(&json!({ "ids": [id] }))
        } else {
            context.output.line(&id.to_string())
        };
        printed.map_err(|failure| failure.reword(|cause| format!("{cause}; the job went in as {id}")))
    }
}
