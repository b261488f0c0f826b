//! Pausing, bounding and removing queues.

use serde_json::json;
use windlass::{Admin, ErrorKind};

use super::{Caller, Done};
use crate::chosen;
use crate::failure::Failure;
use crate::suggest::closest;
use crate::text::shortened;

pub(crate) async fn check_known(admin: &Admin, queue: &str) -> Result<(), Failure> {
    let mut known = admin.queues().await?;
    known.extend(chosen::handlers()?.iter().map(|handler| handler.queue().to_owned()));
    check_among("queue", queue, known)
}

/// In an incident, a slip in the name must not look like success.
pub(crate) fn check_among(kind: &str, name: &str, mut known: Vec<String>) -> Result<(), Failure> {
    if known.iter().any(|known| known == name) {
        return Ok(());
    }
    known.sort();
    known.dedup();
    let hint = match closest(name, known.iter().map(String::as_str)) {
        Some(name) => format!("did you mean {name}?"),
        None if known.is_empty() => "there are none, so check the namespace".into(),
        None => format!("the {kind}s are {}", shortened(&known.join(", "), 200)),
    };
    Err(Failure::bad_input(format!("there is no {kind} {name:?}; {hint}")).of_kind(ErrorKind::NotFound))
}

pub(crate) async fn set_paused(admin: &Admin, queue: &str, paused: bool) -> Result<Done, Failure> {
    check_known(admin, queue).await?;
    if paused {
        admin.pause(queue).await?
    } else {
        admin.resume(queue).await?
    }
    let line = format!("{} {queue}", if paused { "paused" } else { "resumed" });
    Ok(Done { line, document: json!({"queue": queue, "paused": paused}) })
}

pub(crate) async fn set_max_backlog(admin: &Admin, queue: &str, jobs: Option<u64>) -> Result<Done, Failure> {
    check_known(admin, queue).await?;
    admin.set_max_backlog(queue, jobs).await?;
    let line = match jobs {
        Some(jobs) => format!("limited the backlog of {queue} to {jobs}"),
        None => format!("lifted the limit on the backlog of {queue}"),
    };
    Ok(Done { line, document: json!({"queue": queue, "max_backlog": jobs}) })
}

pub(crate) async fn remove(admin: &Admin, queue: &str, force: bool, caller: Caller) -> Result<Done, Failure> {
    check_known(admin, queue).await?;
    let remedy = format!("pass {}", caller.option("force"));
    let jobs = admin
        .remove_queue(queue, force)
        .await
        .map_err(|error| Failure::from(error).reword(|cause| cause.replace("force the removal", &remedy)))?;
    let line = format!("removed {queue}, and {jobs} jobs with it");
    Ok(Done { line, document: json!({"queue": queue, "removed_jobs": jobs}) })
}
