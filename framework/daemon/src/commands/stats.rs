//! `stats`

use serde::Serialize;
use windlass::QueueStats;

use crate::context::Context;
use crate::failure::Failure;
use crate::output::row;

#[derive(Serialize)]
struct Document {
    queues: Vec<QueueStats>,
}

pub(super) async fn run(context: &mut Context) -> Result<(), Failure> {
    let queues = context.connect().await?.admin().stats().await?;
    if context.json {
        return context.output.json(&Document { queues });
    }
    let header =
        row(["QUEUE", "READY", "RUNNING", "SCHEDULED", "WAITING", "DEAD", "DONE", "PAUSED", "MAX_BACKLOG"]);
    context.output.table([header].into_iter().chain(queues.iter().map(queue_row)))
}

fn queue_row(queue: &QueueStats) -> Vec<String> {
    let counts = [queue.ready, queue.running, queue.scheduled, queue.waiting, queue.dead, queue.totals.done];
    let mut cells = vec![queue.name.clone()];
    cells.extend(counts.map(|count| count.to_string()));
    cells.push(if queue.paused { "yes" } else { "no" }.into());
    cells.push(queue.max_backlog.map_or("none".into(), |jobs| jobs.to_string()));
    cells
}
