//! `jobs retry`, `jobs cancel` and `jobs delete`

use serde_json::json;
use windlass::{Admin, CancelOutcome, JobId, JobState, RepairAction};

use super::state_parser;
use crate::commands::queues::check_known;
use crate::context::Context;
use crate::failure::Failure;
use crate::progress;

#[derive(clap::Args)]
pub(crate) struct Selection {
    /// One job's id, as `enqueue` and `jobs list` print it
    #[arg(required_unless_present = "state", conflicts_with_all = ["state", "queue", "handler", "dry_run"])]
    id: Option<String>,
    /// Every job in this state, in place of one
    #[arg(long, value_parser = state_parser())]
    state: Option<JobState>,
    /// Only the jobs of this queue
    #[arg(long)]
    queue: Option<String>,
    /// Only the jobs with this name
    #[arg(long, value_name = "NAME")]
    handler: Option<String>,
    /// Count the jobs, and change nothing
    #[arg(long)]
    dry_run: bool,
}

/// The action as a verb, as it goes on, and when it is done.
fn words(action: RepairAction) -> [&'static str; 3] {
    match action {
        RepairAction::Retry => ["retry", "retrying", "retried"],
        RepairAction::Cancel => ["cancel", "cancelling", "cancelled"],
        _ => ["delete", "deleting", "deleted"],
    }
}

impl Selection {
    pub(super) async fn run(self, action: RepairAction, context: &mut Context) -> Result<(), Failure> {
        match self.state {
            Some(state) => self.repair_all(action, state, context).await,
            None => repair_one(action, self.id.unwrap_or_default().trim().parse()?, context).await,
        }
    }

    async fn repair_all(
        self,
        action: RepairAction,
        state: JobState,
        context: &mut Context,
    ) -> Result<(), Failure> {
        let (admin, [verb, activity, done]) = (context.connect().await?.admin(), words(action));
        let mut queues = admin.stats().await?;
        if let Some(wanted) = &self.queue {
            check_known(&admin, wanted).await?;
            queues.retain(|queue| queue.name == *wanted);
        }
        let bar = progress::bar(
            if self.dry_run { "counting" } else { activity },
            queues.iter().map(|queue| queue.jobs(state)).sum(),
        );
        let (mut matched, mut repaired) = (0, 0);
        for queue in queues {
            let mut repair = admin.repair_all(action, queue.name, state);
            repair = self.handler.iter().fold(repair, |repair, name| repair.handler(name));
            repair = if self.dry_run { repair.dry_run() } else { repair };
            let before = (bar.position(), matched, repaired);
            let outcome = repair.run(|so_far| {
                bar.set_position(before.0 + so_far.examined);
                (matched, repaired) = (before.1 + so_far.matched, before.2 + so_far.repaired);
            });
            outcome.await.map_err(|error| match repaired {
                0 => Failure::from(error),
                _ => Failure::failed(format!(
                    "{done} {repaired} jobs, then: {error}; it is safe to run this again"
                )),
            })?;
        }
        bar.finish_and_clear();

        let line = match matched - repaired {
            _ if self.dry_run => format!("would {verb} {}", counted(matched, state)),
            0 => format!("{done} {}", counted(repaired, state)),
            left => format!(
                "{done} {}; {left} more had moved on, or their unique key was taken",
                counted(repaired, state)
            ),
        };
        context.confirm(&line, &json!({"matched": matched, "repaired": repaired, "dry_run": self.dry_run}))
    }
}

fn counted(jobs: u64, state: JobState) -> String {
    format!("{jobs} {state} job{}", if jobs == 1 { "" } else { "s" })
}

async fn repair_one(action: RepairAction, id: JobId, context: &mut Context) -> Result<(), Failure> {
    let (admin, [.., done]) = (context.connect().await?.admin(), words(action));
    match action {
        RepairAction::Retry => admin.retry(&id).await?,
        RepairAction::Cancel => return cancel(&admin, &id, context).await,
        _ => admin.delete(&id).await?,
    }
    context.confirm(&format!("{done} {id}"), &json!({ done: [id] }))
}

async fn cancel(admin: &Admin, id: &JobId, context: &mut Context) -> Result<(), Failure> {
    let outcome = admin.cancel(id).await?;
    let line = match outcome {
        CancelOutcome::Cancelled => format!("cancelled {id}"),
        CancelOutcome::Running => format!("told {id} to stop: it is running, and may still succeed"),
        _ => {
            return Err(Failure::failed(format!(
                "too late to cancel {id}: it has ended, or there is no such job"
            )));
        }
    };
    context.confirm(&line, &json!({"id": id, "outcome": outcome}))
}
