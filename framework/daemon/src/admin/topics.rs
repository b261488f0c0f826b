//! Finding and removing topics, for the API and the UI.

use futures_util::future::try_join_all;
use serde::Serialize;
use windlass::{Admin, TopicInfo};

use super::problem::Problem;
use super::search::Paging;
use crate::failure::Failure;
use crate::suggest::closest;

#[derive(Serialize)]
pub(super) struct TopicPage {
    pub(super) topics: Vec<TopicInfo>,
    pub(super) next: Option<String>,
}

pub(super) async fn page(admin: &Admin, paging: &Paging) -> Result<TopicPage, Problem> {
    let (size, mut names) = (paging.size()?, admin.topics().await?);
    names.retain(|name| paging.after.as_ref().is_none_or(|after| name > after));
    names.sort();
    let next = (names.len() > size).then(|| names[size - 1].clone());
    let topics = try_join_all(names.iter().take(size).map(|name| admin.topic(name))).await?;
    Ok(TopicPage { topics: topics.into_iter().flatten().collect(), next })
}

pub(super) async fn find(admin: &Admin, name: &str) -> Result<TopicInfo, Problem> {
    if let Some(topic) = admin.topic(name).await? {
        return Ok(topic);
    }
    let known = admin.topics().await?;
    let hint = match closest(name, known.iter().map(String::as_str).filter(|&other| other != name)) {
        Some(meant) => format!("did you mean {meant}?"),
        None => "one appears with its first message or subscriber".into(),
    };
    Err(Problem::not_found(format!("there is no topic {name}; {hint}")))
}

/// Gives how many messages went with it.
pub(super) async fn remove(admin: &Admin, name: &str, force: bool) -> Result<u64, Problem> {
    // A slip in the name must not look like success.
    find(admin, name).await?;
    let with_remedy = |cause: &str| cause.replace("force the removal", "pass \"force\"");
    Ok(admin.remove_topic(name, force).await.map_err(|error| Failure::from(error).reword(with_remedy))?)
}
