//! Live events as Server-Sent Events, for the API and the UI.

use std::convert::Infallible;
use std::time::Duration;

use axum::response::sse::{Event as Frame, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use windlass::{Event, Events};

use super::Shared;
use super::problem::Problem;
use crate::operations::queues::check_known;

/// Keeps proxies from closing a quiet stream, and finds a reader that has vanished.
const KEEP_ALIVE: Duration = Duration::from_secs(5);
const RECONNECT_AFTER: Duration = Duration::from_secs(2);

/// `frame` is given `None` where events may have been missed, which for a stream that is resumed is at its start.
pub(super) async fn follow(
    app: &Shared,
    queues: &[String],
    is_resumed: bool,
    frame: impl Fn(Option<Event>) -> Frame + Send + 'static,
) -> Result<Response, Problem> {
    for queue in queues {
        check_known(&app.admin, queue).await?;
    }
    let events = queues.iter().fold(app.client.events(), |events, queue| events.queue(queue)).await?;
    // A reader sends the id back when it reconnects, which is how it gets its gap marked.
    let opening = Frame::default().comment("listening").id("live").retry(RECONNECT_AFTER);
    let gap = is_resumed.then_some(None);
    let heard =
        stream::unfold(events, |mut events: Events| async { Some((events.next().await.ok(), events)) });
    let frames = stream::iter([opening])
        .chain(stream::iter(gap).chain(heard).map(frame))
        .map(Ok::<_, Infallible>)
        .take_until(app.shutdown.clone());
    let stream = Sse::new(frames).keep_alive(KeepAlive::new().interval(KEEP_ALIVE).text("keep-alive"));
    // Or nginx would hold the events back until its buffer is full.
    Ok(([("x-accel-buffering", "no")], stream).into_response())
}
