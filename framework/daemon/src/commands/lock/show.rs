//! `lock show`

use serde::Serialize;

use crate::context::Context;
use crate::failure::Failure;
use crate::output::row;
use crate::values::show_duration;

#[derive(Serialize)]
struct Document<'a> {
    name: &'a str,
    held: bool,
    expires_in_ms: Option<u128>,
    fence: Option<u64>,
}

pub(super) async fn run(context: &mut Context, name: &str) -> Result<(), Failure> {
    let info = context.connect().await?.lock(name).inspect().await?;
    let held = info.is_some();
    let (expires_in, fence) = info.map_or((None, None), |info| (info.expires_in, info.fence));
    if context.json {
        let expires_in_ms = expires_in.map(|left| left.as_millis());
        return context.output.json(&Document { name, held, expires_in_ms, fence });
    }
    let facts = [
        ("name", Some(name.into())),
        ("state", Some(if held { "held" } else { "free" }.into())),
        ("expires in", held.then(|| expires_in.map_or("never".into(), show_duration))),
        ("fence", fence.map(|fence| fence.to_string())),
    ];
    context.output.table(facts.into_iter().filter_map(|(fact, value)| Some(row([fact, &value?]))))
}
