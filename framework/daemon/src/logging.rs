//! Logs on standard error, as text or JSON.

use std::backtrace::{Backtrace, BacktraceStatus};
use std::fmt;
use std::io::{self, IsTerminal};

use tracing::Span;
use tracing::field::display;
use tracing_subscriber::EnvFilter;
use tracing_subscriber::field::RecordFields;
use tracing_subscriber::filter::LevelFilter;
use tracing_subscriber::fmt::FormatFields;
use tracing_subscriber::fmt::format::{DefaultFields, Writer};

use crate::text::escaped;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum LogFormat {
    #[default]
    Text,
    Json,
}

pub(crate) fn parse_format(text: &str) -> Result<LogFormat, String> {
    match text.to_lowercase().as_str() {
        "text" => Ok(LogFormat::Text),
        "json" => Ok(LogFormat::Json),
        _ => Err("write text or json".into()),
    }
}

pub(crate) fn parse_filter(text: &str) -> Result<String, String> {
    let directives: Vec<_> =
        text.split(',').map(str::trim).filter(|directive| !directive.is_empty()).collect();
    // `EnvFilter` takes a misspelt level for the name of a module, and then logs nothing at all.
    let has_level = |directive: &&str| directive.contains('=') || directive.parse::<LevelFilter>().is_ok();
    let filter = directives.join(",");
    if directives.iter().all(has_level) && EnvFilter::try_new(&filter).is_ok() {
        Ok(filter)
    } else {
        Err("write off, error, warn, info, debug or trace, or a list such as warn,my_crate=debug".into())
    }
}

/// Installs the subscriber, unless the application has its own.
pub(crate) fn start(format: LogFormat, filter: &str) {
    let builder = tracing_subscriber::fmt()
        .with_writer(io::stderr)
        // It would report a closed standard error on standard error, and panic.
        .log_internal_errors(false)
        .with_env_filter(EnvFilter::new(filter));
    let _ = match format {
        LogFormat::Json => builder.json().flatten_event(true).with_span_list(false).try_init(),
        LogFormat::Text => {
            builder.with_ansi(wants_colour()).with_target(false).fmt_fields(EscapedFields).try_init()
        }
    };
}

/// Replaces the standard hook, whose lines would break a JSON log.
pub(crate) fn log_panics() {
    std::panic::set_hook(Box::new(|panic| {
        let location = panic.location().map(display);
        let backtrace = Backtrace::capture();
        let backtrace = (backtrace.status() == BacktraceStatus::Captured).then(|| display(backtrace));
        if Span::current().metadata().is_some_and(|span| span.name() == "job") {
            // The worker logs the message as the job's failure, but it cannot see the place.
            tracing::warn!(location, backtrace, "handler panicked");
        } else {
            tracing::error!(location, error = panic.payload_as_str(), backtrace, "thread panicked");
        }
    }));
}

fn wants_colour() -> bool {
    io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

/// Keeps each event on one line, whatever a job put in its arguments or its error.
struct EscapedFields;

impl<'writer> FormatFields<'writer> for EscapedFields {
    fn format_fields<R: RecordFields>(&self, mut writer: Writer<'writer>, fields: R) -> fmt::Result {
        let mut plain = String::new();
        DefaultFields::new().format_fields(Writer::new(&mut plain), fields)?;
        writer.write_str(&escaped(&plain))
    }
}
