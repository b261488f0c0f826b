//! `jobs show`

use windlass::{JobId, JobInfo, Priority};

use crate::context::Context;
use crate::failure::Failure;
use crate::operations::no_such_job;
use crate::output::row;
use crate::values::show_time;

pub(super) async fn run(context: &mut Context, id: &JobId) -> Result<(), Failure> {
    let job = context.connect().await?.admin().job(id).await?.ok_or_else(|| no_such_job(id))?;
    if context.json {
        return context.output.json(&job);
    }
    context.output.table(facts(&job))?;
    if job.errors.is_empty() {
        return Ok(());
    }
    let errors = job.errors.iter().map(|error| {
        row([&error.attempt.to_string(), &show_time(error.at), &error.kind.to_string(), &error.message])
    });
    context.output.line("")?;
    context.output.table([row(["ATTEMPT", "FAILED", "KIND", "MESSAGE"])].into_iter().chain(errors))
}

fn facts(job: &JobInfo) -> impl Iterator<Item = Vec<String>> {
    let facts = [
        ("id", Some(job.id.to_string())),
        ("handler", Some(job.name.clone())),
        ("queue", Some(job.queue.clone())),
        ("state", Some(job.state.to_string())),
        ("worker", job.worker.clone()),
        ("gate", job.gate.clone()),
        ("rate", job.rate.clone()),
        ("priority", (job.priority != Priority::Normal).then(|| job.priority.to_string())),
        ("unique key", job.unique_key.clone()),
        ("attempts", Some(job.attempts.to_string())),
        ("crashes", Some(job.crashes.to_string())),
        ("enqueued", Some(show_time(job.enqueued_at))),
        ("due", job.due_at.map(show_time)),
        ("died", job.died_at.map(show_time)),
        ("arguments", Some(String::from_utf8_lossy(&job.args).into_owned())),
    ];
    facts.into_iter().filter_map(|(name, value)| Some(vec![name.into(), value?]))
}
