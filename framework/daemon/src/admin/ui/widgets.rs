//! The parts that pages are made of. A tone is a class that gives a colour: a job's state, or good, warn or bad.

use maud::{Markup, Render, html};
use windlass::{JobId, JobState};

use super::format::{number, visible};
use super::icon::Icon;
use crate::admin::visit::{Visit, encoded, with_query};

pub(super) fn badge(tone: &str, label: impl Render) -> Markup {
    html! { span class={"badge " (tone)} { (label) } }
}

pub(super) fn card(title: impl Render, aside: Markup, body: Markup) -> Markup {
    html! { section.card { header { h2 { (title) } div.aside { (aside) } } (body) } }
}

pub(super) fn empty(icon: Icon, title: &str, advice: Markup) -> Markup {
    html! { div.empty { span.halo { (icon) } h2 { (title) } p { (advice) } } }
}

/// A part of the page that the script replaces with its fresh copy.
pub(super) fn live(id: &str, body: Markup) -> Markup {
    html! { div.stack id=(id) data-live { (body) } }
}

pub(super) fn callout(tone: &str, text: Markup, action: Markup) -> Markup {
    let icon = match tone {
        "good" => Icon::Check,
        "bad" | "warn" | "dead" => Icon::Alert,
        _ => Icon::Info,
    };
    html! { div class={"callout " (tone)} { (icon) p { (text) } (action) } }
}

pub(super) fn onward(href: &str, label: &str) -> Markup {
    html! { a.onward href=(href) { (label) (Icon::Arrow) } }
}

pub(super) fn facts<'a>(facts: impl IntoIterator<Item = (&'a str, Option<Markup>)>) -> Markup {
    html! {
        dl.facts {
            @for (name, value) in facts {
                @if let Some(value) = value { div { dt { (name) } dd { (value) } } }
            }
        }
    }
}

pub(super) fn mono(text: &str) -> Markup {
    html! { code { (visible(text)) } }
}

pub(super) fn dash() -> Markup {
    html! { span.faint { "–" } }
}

/// A zero fades, so that the eye finds the rest.
pub(super) fn count(count: u64) -> Markup {
    html! { span.faint[count == 0] { (number(count)) } }
}

pub(super) fn meter(used: u64, capacity: u64) -> Markup {
    html! {
        span.meter {
            progress value=(used) max=(capacity.max(1)) aria-label="Slots in use" {}
            span { (number(used)) span.faint { " / " (number(capacity)) } }
        }
    }
}

pub(super) fn job_page(id: &JobId) -> String {
    format!("/jobs/{id}")
}

pub(super) fn queue_page(queue: &str) -> String {
    format!("/queues/{}", encoded(queue))
}

pub(super) fn jobs_page(state: JobState, queue: Option<&str>) -> String {
    with_query("/jobs", &[("state", Some(state.as_str())), ("queue", queue)])
}

pub(super) fn queue_link(visit: &Visit, queue: &str) -> Markup {
    html! { a href=(visit.link(&queue_page(queue))) { (queue) } }
}

/// A form of one button. Those who may change nothing do not see it.
pub(super) struct Button<'a> {
    visit: &'a Visit,
    path: String,
    icon: Icon,
    label: String,
    look: &'static str,
    question: Option<String>,
    fields: Vec<(&'static str, String)>,
}

pub(super) fn button(
    visit: &Visit,
    path: impl Into<String>,
    icon: Icon,
    label: impl Into<String>,
) -> Button<'_> {
    Button {
        visit,
        path: path.into(),
        icon,
        label: label.into(),
        look: "plain",
        question: None,
        fields: Vec::new(),
    }
}

impl Button<'_> {
    pub(super) fn primary(self) -> Self {
        Self { look: "primary", ..self }
    }

    pub(super) fn danger(self) -> Self {
        Self { look: "danger", ..self }
    }

    pub(super) fn confirm(self, question: String) -> Self {
        Self { question: Some(question), ..self }
    }

    pub(super) fn field(mut self, name: &'static str, value: impl ToString) -> Self {
        self.fields.push((name, value.to_string()));
        self
    }

    /// As JSON, for text that must come back unchanged: a browser rewrites the line ends in a form.
    pub(super) fn exact(self, name: &'static str, value: Option<&str>) -> Self {
        value.into_iter().fold(self, |button, value| button.field(name, serde_json::Value::from(value)))
    }
}

impl Render for Button<'_> {
    fn render(&self) -> Markup {
        html! {
            @if self.visit.can_change() {
                form.single method="post" action=(self.visit.action(&self.path))
                    data-confirm=[&self.question] {
                    @for (name, value) in &self.fields { input type="hidden" name=(name) value=(value); }
                    button class={"button " (self.look)} { (self.icon) (self.label) }
                }
            }
        }
    }
}
