//! Sums up queues, for the overview and for the page of one.

use std::time::Duration;

use maud::{Markup, html};
use windlass::{JobState, QueueStats, WorkerInfo};

use super::format::{counted, number, span};
use super::widgets::{callout, jobs_page, onward, queue_page};
use crate::admin::visit::Visit;

const OLD_BACKLOG: Duration = Duration::from_secs(60);
const LATE_TICK: Duration = Duration::from_secs(60);

/// In the order of a job's life.
pub(super) const STATES: [(JobState, &str, &str); 5] = [
    (JobState::Scheduled, "Scheduled", "delayed or retrying"),
    (JobState::Waiting, "Waiting", "held back by a limit"),
    (JobState::Ready, "Ready", "in line for a slot"),
    (JobState::Running, "Running", "on a worker now"),
    (JobState::Dead, "Dead", "failed for good"),
];

/// What keeps a queue's jobs from running.
pub(super) struct Trouble {
    pub(super) tone: &'static str,
    pub(super) label: &'static str,
    /// It follows the queue's name.
    story: String,
}

/// The slots that live workers have for a queue.
pub(super) fn slots(queue: &QueueStats, workers: &[WorkerInfo]) -> u64 {
    workers
        .iter()
        .flat_map(|worker| &worker.queues)
        .filter(|own| own.name == queue.name)
        .map(|own| own.slots)
        .sum()
}

/// The worst comes first.
pub(super) fn troubles_of(queue: &QueueStats, workers: &[WorkerInfo]) -> Vec<Trouble> {
    let (mut troubles, ready) = (Vec::new(), counted(queue.ready + queue.due, "job"));
    let mut add = |tone, label, story| troubles.push(Trouble { tone, label, story });
    if queue.paused {
        add("warn", "Paused", format!("is paused, with {ready} ready. None starts until it is resumed."));
    } else if queue.ready + queue.due > 0 && slots(queue, workers) == 0 {
        add("bad", "No worker", format!("has {ready} ready, and no live worker. Start one that serves it."));
    } else if let Some(age) = queue.oldest_ready.filter(|&age| age >= OLD_BACKLOG) {
        let age = span(age);
        add(
            "warn",
            "Behind",
            format!("is behind: its oldest ready job has waited {age}. Add workers or slots."),
        );
    }
    let unfinished = queue.ready + queue.running + queue.scheduled + queue.waiting;
    if let Some(limit) = queue.max_backlog.filter(|&limit| unfinished >= limit) {
        add("bad", "Full", format!("is at its max backlog of {}, and refuses new jobs.", number(limit)));
    }
    if let Some(late) = queue.tick_overdue.filter(|&late| late >= LATE_TICK) {
        add(
            "warn",
            "Late",
            format!("has a schedule that is {} late. Start a process that serves it.", span(late)),
        );
    }
    troubles
}

pub(super) fn troubles(visit: &Visit, queues: &[QueueStats], workers: &[WorkerInfo]) -> Markup {
    let mut callouts = Vec::new();
    for queue in queues {
        let page = queue_page(&queue.name);
        for Trouble { tone, story, .. } in troubles_of(queue, workers) {
            let is_here = visit.page.split('?').next() == Some(&page);
            let link = html! { @if !is_here { (onward(&visit.link(&page), "Open the queue")) } };
            callouts.push(callout(tone, html! { b { (queue.name) } " " (story) }, link));
        }
    }
    let dead: u64 = queues.iter().map(|queue| queue.dead).sum();
    if dead > 0 {
        let text =
            html! { b { (counted(dead, "job")) } " failed for good, and will not run again unless retried." };
        callouts.push(callout("bad", text, onward(&visit.link("/dead"), "See why")));
    }
    html! {
        @if callouts.is_empty() && !queues.is_empty() {
            (callout("good", html! {
                b { "All is well." } " Nothing is paused, behind or dead, and no ready job lacks a worker."
            }, html! {}))
        }
        @if !callouts.is_empty() { div.callouts { @for callout in callouts { (callout) } } }
    }
}

pub(super) fn tiles(visit: &Visit, queues: &[QueueStats], only: Option<&str>) -> Markup {
    let sum = |state| queues.iter().map(|queue| queue.jobs(state)).sum::<u64>();
    html! {
        div.tiles {
            @for (state, name, meaning) in STATES {
                a class={"tile " (state.as_str())} href=(visit.link(&jobs_page(state, only))) {
                    span.legend { (name) } b { (number(sum(state))) } small { (meaning) }
                }
            }
            div.tile.good {
                span.legend { "Done" } b {
                    (number(queues.iter().map(|queue| queue.totals.done).sum()))
                } small { "succeeded so far" }
            }
        }
    }
}
