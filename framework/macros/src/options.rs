//! What stands between the parentheses of `#[job(..)]`.

use std::time::Duration;

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::meta::ParseNestedMeta;
use syn::parse::Parser;
use syn::{Error, Expr, ExprLit, Lit, LitInt, LitStr, Path, Result};

use crate::limits::Limits;
use crate::values::{
    Strings, duration, job_name, positive_duration, queue_name, stream_key, topic_name, value,
};

const NAMES: &[&str] = &[
    "name",
    "aliases",
    "queue",
    "old_queues",
    "retries",
    "backoff",
    "timeout",
    "keep",
    "on_dead",
    "singleton",
    "concurrency",
    "rate",
    "unique",
    "scope",
    "priority",
    "cron",
    "topic",
    "stream",
    "redact",
    "implements",
];

#[derive(Default)]
pub(crate) struct Options {
    pub(crate) name: Option<LitStr>,
    pub(crate) aliases: Option<Vec<LitStr>>,
    pub(crate) queue: Option<LitStr>,
    pub(crate) old_queues: Option<Vec<LitStr>>,
    pub(crate) retries: Option<u32>,
    pub(crate) backoff: Option<Backoff>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) keep: Option<LitStr>,
    pub(crate) on_dead: Option<Path>,
    pub(crate) topic: Option<LitStr>,
    pub(crate) stream: Option<LitStr>,
    pub(crate) limits: Limits,
    pub(crate) cron: Option<TokenStream>,
    pub(crate) redact: Option<Vec<LitStr>>,
    pub(crate) implements: Option<Path>,
}

pub(crate) enum Backoff {
    Fixed(Duration),
    Exponential { first: Duration, max: Option<Duration> },
    Function(Box<Expr>),
}

impl Options {
    pub(crate) fn parse(tokens: TokenStream) -> Result<Self> {
        let mut options = Self::default();
        syn::meta::parser(|meta| options.add(&meta)).parse2(tokens)?;
        if options.implements.is_some()
            && let Some(value) = options.name.as_ref().or(options.queue.as_ref())
        {
            let message = "with `implements`, the name and the queue come from the declaration: set it there";
            return Err(Error::new(value.span(), message));
        }
        if let (Some(_), Some(span)) = (&options.implements, options.limits.first_span) {
            return Err(Error::new(span, "producers apply the limits, so set this on the declaration"));
        }
        if let (Some(_), Some(name)) = (&options.implements, options.redact.iter().flatten().next()) {
            return Err(Error::new(
                name.span(),
                "producers mark what is redacted, so set this on the declaration",
            ));
        }
        if let (Some(_), Some(keep)) = (&options.implements, &options.keep) {
            return Err(Error::new(keep.span(), "producers apply `keep`, so set this on the declaration"));
        }
        if let (Some(_), Some(stream)) = (&options.topic, &options.stream) {
            return Err(Error::new(stream.span(), "a handler follows a topic or a stream, not both"));
        }
        Ok(options)
    }

    fn add(&mut self, meta: &ParseNestedMeta) -> Result<()> {
        let list = |example, check: fn(LitStr) -> Result<LitStr>| -> Result<Vec<LitStr>> {
            value::<Strings>(meta, example)?.0.into_iter().map(check).collect()
        };
        match key(meta).as_str() {
            "name" => set(meta, &mut self.name, job_name(value(meta, r#"name = "send_email""#)?)?),
            "aliases" => set(meta, &mut self.aliases, list(r#"aliases = ["old_name"]"#, job_name)?),
            "queue" => set(meta, &mut self.queue, queue_name(value(meta, r#"queue = "mail""#)?)?),
            "old_queues" => set(meta, &mut self.old_queues, list(r#"old_queues = ["default"]"#, queue_name)?),
            "retries" => set(meta, &mut self.retries, retries(&value(meta, "retries = 5")?)?),
            "backoff" => set(meta, &mut self.backoff, backoff(meta)?),
            "timeout" => {
                set(meta, &mut self.timeout, positive_duration(&value(meta, r#"timeout = "30s""#)?)?)
            }
            "keep" => set(meta, &mut self.keep, value(meta, r#"keep = "1day""#)?),
            "on_dead" => set(meta, &mut self.on_dead, value(meta, "on_dead = alert")?),
            "topic" => set(meta, &mut self.topic, topic_name(value(meta, r#"topic = "orders""#)?)?),
            "stream" => {
                set(meta, &mut self.stream, stream_key(value(meta, r#"stream = "sensors:readings""#)?)?)
            }
            "cron" => set(meta, &mut self.cron, crate::cron::parse(meta)?),
            "redact" => set(meta, &mut self.redact, crate::redact::parse(meta)?),
            "implements" => set(meta, &mut self.implements, value(meta, "implements = api::ResizeJob")?),
            "singleton" | "concurrency" | "rate" | "unique" | "scope" | "priority" => self.limits.add(meta),
            _ => Err(unknown(meta, NAMES)),
        }
    }
}

pub(crate) fn key(meta: &ParseNestedMeta) -> String {
    meta.path.to_token_stream().to_string()
}

pub(crate) fn set<T>(meta: &ParseNestedMeta, slot: &mut Option<T>, value: T) -> Result<()> {
    match slot.replace(value) {
        Some(_) => Err(Error::new_spanned(&meta.path, format!("`{}` is given twice", key(meta)))),
        None => Ok(()),
    }
}

pub(crate) fn unknown(meta: &ParseNestedMeta, names: &[&str]) -> Error {
    let key = key(meta);
    let scored = names.iter().map(|name| (strsim::jaro_winkler(name, &key), name));
    let hint = match scored.max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((likeness, name)) if likeness > 0.8 => format!("did you mean `{name}`?"),
        _ => format!("the options are `{}`", names.join("`, `")),
    };
    Error::new_spanned(&meta.path, format!("unknown option `{key}`: {hint}"))
}

fn retries(number: &LitInt) -> Result<u32> {
    number
        .base10_parse()
        .map_err(|_| Error::new(number.span(), format!("`retries` is from 0 to {}", u32::MAX)))
}

fn backoff(meta: &ParseNestedMeta) -> Result<Backoff> {
    if meta.input.peek(syn::token::Paren) {
        return exponential(meta);
    }
    match value(meta, r#"backoff = "5s""#)? {
        Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) => duration(&text).map(Backoff::Fixed),
        function @ (Expr::Path(_) | Expr::Closure(_)) => Ok(Backoff::Function(function.into())),
        other => {
            let forms = r#"write `backoff = "5s"`, `backoff(exponential = "1s", max = "1h")` or `backoff = a_function`"#;
            Err(Error::new_spanned(other, forms))
        }
    }
}

fn exponential(meta: &ParseNestedMeta) -> Result<Backoff> {
    let (mut first, mut max) = (None, None);
    meta.parse_nested_meta(|meta| match key(&meta).as_str() {
        "exponential" => set(&meta, &mut first, positive_duration(&value(&meta, r#"exponential = "1s""#)?)?),
        "max" => set(&meta, &mut max, value::<LitStr>(&meta, r#"max = "1h""#)?),
        _ => Err(unknown(&meta, &["exponential", "max"])),
    })?;
    let first = first.ok_or_else(|| meta.error(r#"give the first wait, as in `exponential = "1s"`"#))?;
    let checked_max = |text: LitStr| match duration(&text)? {
        max if max < first => Err(Error::new(text.span(), "`max` is shorter than the first wait")),
        max => Ok(max),
    };
    Ok(Backoff::Exponential { first, max: max.map(checked_max).transpose()? })
}
