//! `queues`

use serde_json::json;
use windlass::{Admin, Handler};

use crate::context::Context;
use crate::failure::Failure;
use crate::suggest::closest;

#[derive(clap::Subcommand)]
pub(crate) enum Queues {
    /// Have every worker start no more jobs of a queue
    Pause {
        /// The queue's name
        queue: String,
    },
    /// End a pause
    Resume {
        /// The queue's name
        queue: String,
    },
    /// Refuse enqueues while a queue has this many unfinished jobs
    MaxBacklog {
        /// The queue's name
        queue: String,
        /// A number of jobs, or none to lift the limit
        #[arg(value_parser = max_backlog, allow_negative_numbers = true)]
        jobs: MaxBacklog,
    },
    /// Remove a queue, with its totals, limits and pause
    Remove {
        /// The queue's name
        queue: String,
        /// Remove it even if it has jobs, and them with it
        #[arg(long)]
        force: bool,
    },
}

/// Under this name, clap does not take the argument for one that may be left out.
type MaxBacklog = Option<u64>;

fn max_backlog(text: &str) -> Result<MaxBacklog, &'static str> {
    if text == "none" {
        return Ok(None);
    }
    text.parse().map(Some).map_err(|_| "use a whole number of jobs, or none to lift the limit")
}

impl Queues {
    pub(super) async fn run(self, context: &mut Context) -> Result<(), Failure> {
        let admin = context.connect().await?.admin();
        let (Self::Pause { queue }
        | Self::Resume { queue }
        | Self::MaxBacklog { queue, .. }
        | Self::Remove { queue, .. }) = &self;
        check_known(&admin, queue).await?;
        let (line, document) = match self {
            Self::Pause { .. } => {
                admin.pause(queue).await?;
                (format!("paused {queue}"), json!({"queue": queue, "paused": true}))
            }
            Self::Resume { .. } => {
                admin.resume(queue).await?;
                (format!("resumed {queue}"), json!({"queue": queue, "paused": false}))
            }
            Self::MaxBacklog { jobs, .. } => {
                admin.set_max_backlog(queue, jobs).await?;
                let line = match jobs {
                    Some(jobs) => format!("limited the backlog of {queue} to {jobs}"),
                    None => format!("lifted the limit on the backlog of {queue}"),
                };
                (line, json!({"queue": queue, "max_backlog": jobs}))
            }
            Self::Remove { force, .. } => {
                let jobs = admin.remove_queue(queue, force).await.map_err(|error| {
                    Failure::from(error).reword(|cause| cause.replace("force the removal", "pass --force"))
                })?;
                (
                    format!("removed {queue}, and {jobs} jobs with it"),
                    json!({"queue": queue, "removed_jobs": jobs}),
                )
            }
        };
        context.confirm(&line, &document)
    }
}

/// In an incident, a slip in the name must not look like success.
pub(super) async fn check_known(admin: &Admin, queue: &str) -> Result<(), Failure> {
    let mut known = admin.queues().await?;
    known.extend(Handler::linked()?.iter().map(|handler| handler.queue().to_owned()));
    if known.iter().any(|name| name == queue) {
        return Ok(());
    }
    let hint = closest(queue, known.iter().map(String::as_str)).map(|name| format!("did you mean {name}?"));
    Err(Failure::bad_input(format!(
        "there is no queue {queue:?}; {}",
        hint.as_deref().unwrap_or("`stats` lists them")
    )))
}
