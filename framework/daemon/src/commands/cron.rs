//! `cron`

use std::time::SystemTime;

use chrono::{DateTime, SecondsFormat, Utc};
use serde_json::{Value, json};
use windlass::{Admin, ErrorKind, Handler, Schedule};

use crate::context::Context;
use crate::failure::Failure;
use crate::output::{JsonList, row};
use crate::values::{self, show_time};

#[derive(clap::Subcommand)]
pub(crate) enum Cron {
    /// List the schedules, with their next ticks
    List,
    /// Print the next ticks of a cron line; needs no Redis
    Next(Next),
    /// Enqueue a schedule's job now, and print its id
    Trigger {
        /// The schedule, as `cron list` prints it
        name: String,
    },
}

#[derive(clap::Args)]
pub(crate) struct Next {
    /// The line, in quotes, such as '0 9 * * 1-5', '@daily' or '@every 90s'
    expr: String,
    /// An IANA time zone, such as Europe/Berlin
    #[arg(long, value_name = "ZONE", default_value = "UTC")]
    tz: String,
    /// Start after this RFC 3339 time, in place of now
    #[arg(long, value_name = "TIME", value_parser = values::time)]
    after: Option<SystemTime>,
    /// How many ticks to print
    #[arg(long, value_name = "TICKS", default_value = "5", value_parser = values::count, allow_negative_numbers = true)]
    count: usize,
}

impl Cron {
    pub(super) async fn run(self, context: &mut Context) -> Result<(), Failure> {
        match self {
            Self::List => list(context).await,
            Self::Next(next) => next.run(context),
            Self::Trigger { name } => trigger(context, &name).await,
        }
    }
}

impl Next {
    fn run(self, context: &mut Context) -> Result<(), Failure> {
        let ticks = Schedule::cron(&self.expr)?
            .tz(self.tz)
            .ticks_after(self.after.unwrap_or_else(SystemTime::now))?;
        let output = &mut context.output;
        let mut list = context.json.then(|| JsonList::open(output, "ticks")).transpose()?;
        for tick in ticks.take(self.count).map(|tick| tick.to_string()) {
            match &mut list {
                _ if output.is_closed() => break,
                Some(list) => list.extend(output, &[tick])?,
                None => output.line(&tick)?,
            }
        }
        list.map_or(Ok(()), |list| list.close(output))
    }
}

async fn trigger(context: &mut Context, name: &str) -> Result<(), Failure> {
    let client = context.connect().await?;
    let id = match client.admin().trigger(name).await {
        // Redis has a declared schedule only once a worker has started with it.
        Err(error) if error.kind() == ErrorKind::NotFound => {
            let (handler, _) =
                linked()?.into_iter().find(|(handler, _)| handler.name() == name).ok_or(error)?;
            client.enqueue(handler.job("{}")?).await?.id().clone()
        }
        outcome => outcome?,
    };
    if context.json {
        context.output.json(&json!({ "ids": [id] }))
    } else {
        context.output.line(&id.to_string())
    }
}

async fn list(context: &mut Context) -> Result<(), Failure> {
    let linked = linked()?;
    let mut schedules = stored(&context.connect().await?.admin()).await?;
    for (handler, schedule) in linked {
        if !schedules.iter().any(|stored| stored["declared"] == true && stored["id"] == handler.name()) {
            schedules.push(not_stored(handler, &schedule)?);
        }
    }
    schedules.sort_by(|a, b| a["id"].as_str().cmp(&b["id"].as_str()));
    if context.json {
        return context.output.json(&json!({ "schedules": schedules }));
    }
    let header = row(["SCHEDULE", "HANDLER", "QUEUE", "CRON", "TZ", "MISSED", "NEXT", "SKIPPED", "ACTIVE"]);
    context.output.table([header].into_iter().chain(schedules.iter().map(schedule_row)))
}

fn linked() -> Result<Vec<(&'static Handler, Schedule)>, Failure> {
    let mut linked = Vec::new();
    for handler in Handler::linked()? {
        linked.extend(handler.schedule()?.map(|schedule| (handler, schedule)));
    }
    Ok(linked)
}

async fn stored(admin: &Admin) -> Result<Vec<Value>, Failure> {
    let mut schedules = Vec::new();
    for queue in admin.queues().await? {
        let mut cursor = None;
        loop {
            let page = admin.schedules(&queue, cursor.as_ref()).await?;
            schedules.extend(page.schedules.iter().map(|schedule| json!(schedule)));
            let Some(next) = page.next else { break };
            cursor = Some(next);
        }
    }
    Ok(schedules)
}

/// Describes, in the fields of a stored schedule, one that no worker has started with.
fn not_stored(handler: &Handler, schedule: &Schedule) -> Result<Value, Failure> {
    let next = schedule.ticks_after(SystemTime::now())?.next();
    Ok(json!({
        "id": handler.name(),
        "declared": true,
        "active": false,
        "job": handler.name(),
        "queue": handler.queue(),
        "cron": schedule.expr(),
        "tz": schedule.zone(),
        "missed": schedule.when_missed(),
        "next_at": next.map(|tick| DateTime::<Utc>::from(tick.time()).to_rfc3339_opts(SecondsFormat::Millis, true)),
        "skipped": 0,
    }))
}

fn schedule_row(schedule: &Value) -> Vec<String> {
    let text = |field: &str| schedule[field].as_str().unwrap_or_default();
    let mut cells = row(["id", "job", "queue", "cron", "tz", "missed"].map(text));
    cells.push(values::time(text("next_at")).map_or("-".into(), show_time));
    cells.push(schedule["skipped"].to_string());
    cells.push(if schedule["active"] == true { "yes" } else { "no" }.into());
    cells
}
