//! `jobs list`

use windlass::{Admin, Cursor, JobInfo, JobState};

use super::state_parser;
use crate::context::Context;
use crate::failure::Failure;
use crate::output::{JsonList, Output, row};
use crate::text::shortened;
use crate::values::{self, show_time};

const PAGE_SIZE: usize = 200;
/// Columns are aligned over this many rows at a time, which bounds the memory of a long list.
const TABLE_ROWS: usize = 2000;
const CELL_CHARACTERS: usize = 60;

#[derive(clap::Args)]
pub(crate) struct List {
    /// The state of the jobs to list
    #[arg(long, value_parser = state_parser())]
    state: JobState,
    /// List this queue alone
    #[arg(long)]
    queue: Option<String>,
    /// Stop after this many jobs
    #[arg(long, value_name = "JOBS", value_parser = values::count, allow_negative_numbers = true)]
    limit: Option<usize>,
}

impl List {
    pub(super) async fn run(self, context: &mut Context) -> Result<(), Failure> {
        let admin = context.connect().await?.admin();
        let mut queues = match self.queue {
            Some(queue) => vec![queue],
            None => admin.queues().await?,
        };
        queues.reverse();
        let wanted = self.limit.unwrap_or(usize::MAX);
        let mut pages = Pages { admin, state: self.state, queues, cursor: None, wanted };
        if context.json {
            print_json(&mut pages, &mut context.output).await
        } else {
            print_table(&mut pages, &mut context.output).await
        }
    }
}

struct Pages {
    admin: Admin,
    state: JobState,
    /// Those left to list, with the current one last.
    queues: Vec<String>,
    cursor: Option<Cursor>,
    wanted: usize,
}

impl Pages {
    async fn next(&mut self) -> Result<Option<Vec<JobInfo>>, Failure> {
        let Some(queue) = self.queues.last().filter(|_| self.wanted > 0) else { return Ok(None) };
        let page =
            self.admin.jobs(queue, self.state, self.cursor.as_ref(), self.wanted.min(PAGE_SIZE)).await?;
        self.wanted = self.wanted.saturating_sub(page.jobs.len());
        self.cursor = page.next;
        if self.cursor.is_none() {
            self.queues.pop();
        }
        Ok(Some(page.jobs))
    }
}

async fn print_json(pages: &mut Pages, output: &mut Output) -> Result<(), Failure> {
    // Read before anything is printed, so that a bad queue name leaves no half of a document.
    let mut page = pages.next().await?;
    let mut list = JsonList::open(output, "jobs")?;
    while let Some(jobs) = page.filter(|_| !output.is_closed()) {
        list.extend(output, &jobs)?;
        page = pages.next().await?;
    }
    list.close(output)
}

async fn print_table(pages: &mut Pages, output: &mut Output) -> Result<(), Failure> {
    let time = match pages.state {
        JobState::Scheduled => "DUE",
        JobState::Dead => "DIED",
        _ => "ENQUEUED",
    };
    let mut rows = vec![row(["ID", "HANDLER", "ATTEMPTS", time, "ARGUMENTS", "LAST ERROR"])];
    while let Some(jobs) = pages.next().await?.filter(|_| !output.is_closed()) {
        rows.extend(jobs.iter().map(job_row));
        if rows.len() >= TABLE_ROWS {
            output.table(rows.drain(..))?;
        }
    }
    output.table(rows)
}

fn job_row(job: &JobInfo) -> Vec<String> {
    let time = match job.state {
        JobState::Scheduled => job.due_at,
        JobState::Dead => job.died_at,
        _ => None,
    };
    vec![
        job.id.to_string(),
        shortened(&job.name, CELL_CHARACTERS),
        job.attempts.to_string(),
        show_time(time.unwrap_or(job.enqueued_at)),
        shortened(&String::from_utf8_lossy(&job.args), CELL_CHARACTERS),
        job.errors.last().map(|error| shortened(&error.message, CELL_CHARACTERS)).unwrap_or_default(),
    ]
}
