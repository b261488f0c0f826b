//! `handlers`

use serde::Serialize;
use windlass::Handler;

use crate::context::Context;
use crate::failure::Failure;
use crate::output::row;
use crate::values::show_duration;

#[derive(Serialize)]
struct Document {
    handlers: Vec<Description>,
}

#[derive(Serialize)]
struct Description {
    name: &'static str,
    aliases: &'static [&'static str],
    queue: &'static str,
    old_queues: &'static [&'static str],
    retries: u32,
    timeout: String,
    backoff: String,
    limits: String,
    blocking: bool,
    parameters: Vec<Parameter>,
}

#[derive(Serialize)]
struct Parameter {
    name: &'static str,
    r#type: &'static str,
}

pub(super) fn run(context: &mut Context) -> Result<(), Failure> {
    let handlers: Vec<_> = Handler::linked()?.into_iter().map(describe).collect();
    if context.json {
        return context.output.json(&Document { handlers });
    }
    let header = row(["HANDLER", "QUEUE", "RETRIES", "TIMEOUT", "PARAMETERS", "LIMITS"]);
    context.output.table([header].into_iter().chain(handlers.iter().map(handler_row)))
}

fn describe(handler: &'static Handler) -> Description {
    Description {
        name: handler.name(),
        aliases: handler.aliases(),
        queue: handler.queue(),
        old_queues: handler.old_queues(),
        retries: handler.retries(),
        timeout: show_duration(handler.timeout()),
        backoff: handler.backoff().to_string(),
        limits: handler.limits().to_string(),
        blocking: handler.is_blocking(),
        parameters: handler.parameters().iter().map(|&(name, r#type)| Parameter { name, r#type }).collect(),
    }
}

fn handler_row(handler: &Description) -> Vec<String> {
    let parameters =
        handler.parameters.iter().map(|parameter| format!("{}: {}", parameter.name, parameter.r#type));
    let parameters = parameters.collect::<Vec<_>>().join(", ");
    row([
        handler.name,
        handler.queue,
        &handler.retries.to_string(),
        &handler.timeout,
        &parameters,
        &handler.limits,
    ])
}
