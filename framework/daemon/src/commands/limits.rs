//! `limits`

use std::mem::discriminant;

use serde_json::{Value, json};
use windlass::{Admin, Handler, Limit, LimitTarget};

use super::queues::check_known;
use crate::context::Context;
use crate::failure::Failure;
use crate::output::row;
use crate::suggest::closest;
use crate::values::{self, show_duration};

#[derive(clap::Subcommand)]
pub(crate) enum Limits {
    /// Override a handler's concurrency or rate until it is cleared; zero holds its jobs
    #[command(group = clap::ArgGroup::new("limit").required(true).multiple(true))]
    Set {
        #[command(flatten)]
        target: Target,
        /// How many jobs may run at once
        #[arg(long, value_name = "JOBS", group = "limit", value_parser = concurrency, allow_negative_numbers = true)]
        concurrency: Option<Limit>,
        /// How many jobs may start in a period, such as 100/1m or 5/s
        #[arg(long, value_name = "STARTS/PERIOD", group = "limit", value_parser = rate)]
        rate: Option<Limit>,
    },
    /// Go back to the limits in the code
    Clear(Target),
    /// List the overrides
    List,
}

#[derive(clap::Args)]
pub(crate) struct Target {
    /// The handler's name, or its scope
    handler: String,
    /// Only the jobs with this key, as the handler's template gives it
    #[arg(long)]
    key: Option<String>,
    /// The queue, if it is not that of a linked handler
    #[arg(long)]
    queue: Option<String>,
}

fn jobs(text: &str) -> Result<u32, String> {
    values::count(text.trim())?.try_into().map_err(|_| "the number is too large".into())
}

fn concurrency(text: &str) -> Result<Limit, String> {
    jobs(text).map(Limit::Concurrency)
}

fn rate(text: &str) -> Result<Limit, String> {
    let (starts, period) = match text.split_once('/') {
        Some(parts) => parts,
        None if text == "0" => (text, "s"),
        None => return Err("write the starts and their period, such as 100/1m or 5/s".into()),
    };
    let one = if period.trim_start().starts_with(char::is_alphabetic) { "1" } else { "" };
    Ok(Limit::Rate(jobs(starts)?, values::duration(&format!("{one}{period}"))?))
}

impl Limits {
    pub(super) async fn run(self, context: &mut Context) -> Result<(), Failure> {
        let admin = context.connect().await?.admin();
        match self {
            Self::Set { target, concurrency, rate } => {
                let limits: Vec<_> = concurrency.into_iter().chain(rate).collect();
                let target = target.resolve(&admin, &limits).await?;
                for &limit in &limits {
                    admin.set_limit(&target, limit).await?;
                }
                let words: Vec<_> = limits.iter().map(Limit::to_string).collect();
                let documents: Vec<_> = limits.iter().map(|&limit| document(&target, limit)).collect();
                context.confirm(
                    &format!("limited {} to {}", named(&target), words.join(" and ")),
                    &json!({"limits": documents}),
                )
            }
            Self::Clear(target) => {
                let target = target.resolve(&admin, &[]).await?;
                let cleared = admin.clear_limits(&target).await?;
                let what = if cleared { "cleared the limits of" } else { "there was no override for" };
                context.confirm(&format!("{what} {}", named(&target)), &json!({"cleared": cleared}))
            }
            Self::List => list(&admin, context).await,
        }
    }
}

impl Target {
    /// Refuses any of `limits` that a linked handler shows would have no effect.
    async fn resolve(self, admin: &Admin, limits: &[Limit]) -> Result<LimitTarget, Failure> {
        let (name, linked) = (self.handler.as_str(), Handler::linked()?);
        let answers = |handler: &&&Handler| handler.name() == name || handler.aliases().contains(&name);
        let handler =
            linked.iter().find(answers).or_else(|| linked.iter().find(|handler| handler.scope() == name));
        let Some(queue) = self.queue.as_deref().or(handler.map(|handler| handler.queue())) else {
            let hint = closest(name, linked.iter().map(|handler| handler.name()));
            let hint = hint.map(|name| format!("did you mean {name}? Otherwise ")).unwrap_or_default();
            return Err(Failure::bad_input(format!(
                "no linked handler is called {name:?}; {hint}name its queue with --queue"
            )));
        };
        check_known(admin, queue).await?;
        if let Some(handler) = handler {
            limits.iter().try_for_each(|limit| self.check(handler, limit))?;
        }
        let target = LimitTarget::new(queue, handler.map_or(name, |handler| handler.scope()));
        Ok(self.key.into_iter().fold(target, LimitTarget::key))
    }

    fn check(&self, handler: &Handler, limit: &Limit) -> Result<(), Failure> {
        let is_declared =
            handler.declared_limits().iter().any(|own| discriminant(own) == discriminant(limit));
        let problem = match limit {
            Limit::Concurrency(_) if handler.is_singleton() => "is a singleton; hold or slow it with --rate",
            _ if self.key.is_some() && !is_declared => {
                "has no such limit, and so no keys for it; leave out --key"
            }
            _ => return Ok(()),
        };
        Err(Failure::bad_input(format!("{} {problem}", handler.name())))
    }
}

async fn list(admin: &Admin, context: &mut Context) -> Result<(), Failure> {
    let mut overrides = Vec::new();
    for queue in admin.queues().await? {
        overrides.extend(admin.limits(&queue).await?);
    }
    if context.json {
        let documents: Vec<_> = overrides.iter().map(|one| document(&one.target, one.limit)).collect();
        return context.output.json(&json!({"limits": documents}));
    }
    let rows = overrides.iter().map(|one| {
        let key = one.target.key.as_ref().map_or("(each)".into(), |key| format!("{key:?}"));
        row([&one.target.queue, &one.target.scope, &key, &one.limit.to_string()])
    });
    context.output.table([row(["QUEUE", "SCOPE", "KEY", "LIMIT"])].into_iter().chain(rows))
}

fn named(target: &LimitTarget) -> String {
    let key = target.key.as_ref().map(|key| format!(", key {key:?},")).unwrap_or_default();
    format!("{}{key} in queue {}", target.scope, target.queue)
}

fn document(target: &LimitTarget, limit: Limit) -> Value {
    let mut document = json!({"queue": target.queue, "scope": target.scope, "key": target.key});
    match limit {
        Limit::Concurrency(jobs) => document["concurrency"] = jobs.into(),
        Limit::Rate(starts, per) => document["rate"] = json!({"limit": starts, "per": show_duration(per)}),
        _ => {}
    }
    document
}
