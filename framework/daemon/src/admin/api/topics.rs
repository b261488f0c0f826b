//! `/topics`

use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use windlass::TopicInfo;

use super::Answer;
use super::body::Body;
use super::queues::{Backlog, Removal};
use crate::admin::App;
use crate::admin::problem::Problem;
use crate::admin::search::Paging;
use crate::admin::topics::{self, TopicPage};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct NewMessage {
    /// Raw, so that no number is rounded on its way.
    message: Box<RawValue>,
}

/// In the query, for the same reason as a batch's key.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Subscriber {
    name: String,
}

pub(super) async fn list(State(app): State<App>, Query(paging): Query<Paging>) -> Answer<TopicPage> {
    Ok(Json(topics::page(&app.admin, &paging).await?))
}

pub(super) async fn show(State(app): State<App>, Path(topic): Path<String>) -> Answer<TopicInfo> {
    Ok(Json(topics::find(&app.admin, &topic).await?))
}

pub(super) async fn publish(
    State(app): State<App>,
    Path(topic): Path<String>,
    Body(body): Body<NewMessage>,
) -> Result<(StatusCode, Json<Value>), Problem> {
    app.client.publish(&topic, &body.message).await?;
    Ok((StatusCode::CREATED, Json(json!({"topic": topic, "published": true}))))
}

pub(super) async fn unsubscribe(
    State(app): State<App>,
    Path(topic): Path<String>,
    Query(Subscriber { name }): Query<Subscriber>,
) -> Answer {
    app.admin.unsubscribe(&topic, &name).await?;
    Ok(Json(json!({"topic": topic, "unsubscribed": name})))
}

pub(super) async fn set_max_backlog(
    State(app): State<App>,
    Path(topic): Path<String>,
    Body(Backlog { max_backlog }): Body<Backlog>,
) -> Answer {
    app.admin.set_topic_max_backlog(&topic, max_backlog).await?;
    Ok(Json(json!({"topic": topic, "max_backlog": max_backlog})))
}

pub(super) async fn remove(
    State(app): State<App>,
    Path(topic): Path<String>,
    Query(Removal { force }): Query<Removal>,
) -> Answer {
    let messages = topics::remove(&app.admin, &topic, force).await?;
    Ok(Json(json!({"topic": topic, "removed_messages": messages})))
}
