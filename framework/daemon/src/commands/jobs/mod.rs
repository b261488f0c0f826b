//! `jobs`

mod list;
mod show;

use serde_json::json;
use windlass::JobId;

use crate::context::Context;
use crate::failure::Failure;

#[derive(clap::Subcommand)]
pub(crate) enum Jobs {
    /// List the jobs in one state
    List(list::List),
    /// Show a job, with its arguments and errors
    Show(OneJob),
    /// Make a dead or scheduled job ready now
    Retry(OneJob),
    /// Delete a job that is not running
    Delete(OneJob),
}

#[derive(clap::Args)]
pub(crate) struct OneJob {
    /// The job's id, as `enqueue` and `jobs list` print it
    id: String,
}

impl Jobs {
    pub(super) async fn run(self, context: &mut Context) -> Result<(), Failure> {
        match self {
            Self::List(list) => list.run(context).await,
            Self::Show(job) => show::run(context, &job.id()?).await,
            Self::Retry(job) => {
                let id = job.id()?;
                context.connect().await?.admin().retry(&id).await?;
                confirm(context, "retried", &id)
            }
            Self::Delete(job) => {
                let id = job.id()?;
                context.connect().await?.admin().delete(&id).await?;
                confirm(context, "deleted", &id)
            }
        }
    }
}

impl OneJob {
    fn id(&self) -> Result<JobId, Failure> {
        Ok(self.id.trim().parse()?)
    }
}

fn confirm(context: &mut Context, done: &str, id: &JobId) -> Result<(), Failure> {
    if context.json {
        context.output.json(&json!({ done: [id] }))
    } else {
        context.output.line(&format!("{done} {id}"))
    }
}
