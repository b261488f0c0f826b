//! One job: why it is where it is, its arguments and its errors.

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};
use maud::{Markup, html};
use windlass::{JobId, JobInfo, RepairAction, Why};

use crate::admin::App;
use crate::admin::problem::Problem;
use crate::admin::ui::format::{sentence, visible, when};
use crate::admin::ui::icon::Icon;
use crate::admin::ui::layout::Page;
use crate::admin::ui::widgets::{
    badge, callout, card, count, empty, facts, job_page, live, mono, onward, queue_link,
};
use crate::admin::ui::{code, repairs};
use crate::admin::visit::Visit;
use crate::values::show_time;

pub(in crate::admin::ui) async fn show(
    State(app): State<App>,
    visit: Visit,
    Path(id): Path<String>,
) -> Result<Response, Problem> {
    let id: JobId = id.parse()?;
    let Some(job) = app.admin.job(&id).await? else {
        return Ok((StatusCode::NOT_FOUND, gone(&visit, &id)).into_response());
    };
    let why = app.admin.why(&id).await?;
    let body = html! {
        (live("why", html! { @if let Some(why) = &why { (explanation(&visit, &job, why)) } }))
        div.detail {
            div.stack {
                (card("Arguments", html! {}, code::arguments(&job.args)))
                (live("errors", card("Errors", html! {
                    @if !job.errors.is_empty() { "Newest first" }
                }, errors(&job))))
            }
            (live("facts", card("Details", html! {}, details(&visit, &job))))
        }
    };
    let actions = html! {
        @for &action in repairs::possible(job.state) {
            @let button = repairs::one(&visit, action, &job);
            (if action == RepairAction::Retry { button.primary() } else { button })
        }
    };
    let about = html! { (badge(job.state.as_str(), job.state.as_str())) code { (id.to_string()) } };
    Ok(Page::new("/jobs", &visible(&job.name))
        .about(about)
        .actions(actions)
        .live()
        .render(&visit, body)
        .into_response())
}

fn gone(visit: &Visit, id: &JobId) -> Html<String> {
    let advice = html! {
        "It is done, unless it was cancelled or deleted, or is in another namespace. "
        "Only unfinished and dead jobs are kept. "
        "See the totals of " (queue_link(visit, id.queue())) "."
    };
    let body = html! { section.card { (empty(Icon::Check, "This job has left its queue", advice)) } };
    Page::new("/jobs", "Job").about(mono(&id.to_string())).render(visit, body)
}

fn explanation(visit: &Visit, job: &JobInfo, why: &Why) -> Markup {
    let blocker = html! {
        @if let Some(id) = &why.blocked_by { (onward(&visit.link(&job_page(id)), "Open that job")) }
    };
    callout(job.state.as_str(), sentence(&why.sentence), blocker)
}

fn errors(job: &JobInfo) -> Markup {
    html! {
        @if job.errors.is_empty() { p.note { "It has not failed." } }
        @for error in job.errors.iter().rev() {
            article.failure {
                p { b { "Attempt " (error.attempt) } (badge("bad", error.kind.to_string())) (when(error.at)) }
                pre { (visible(&error.message)) }
            }
        }
    }
}

fn details(visit: &Visit, job: &JobInfo) -> Markup {
    let time = |time| html! { (when(time)) small { (show_time(time)) } };
    facts([
        ("Queue", Some(queue_link(visit, &job.queue))),
        ("Priority", Some(html! { (job.priority.to_string()) })),
        ("Failed attempts", Some(count(job.attempts.into()))),
        ("Crashes", Some(count(job.crashes.into()))),
        ("Enqueued", Some(time(job.enqueued_at))),
        ("Due", job.due_at.map(time)),
        ("Died", job.died_at.map(time)),
        ("Worker", job.worker.as_deref().map(mono)),
        ("Gate", job.gate.as_deref().map(mono)),
        ("Rate", job.rate.as_deref().map(mono)),
        ("Unique key", job.unique_key.as_deref().map(mono)),
    ])
}
