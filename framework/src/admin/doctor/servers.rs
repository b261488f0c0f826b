use super::Finding;
use crate::store::{Hazard, ServerFacts};

const OLDEST_VERSION: (u32, u32) = (6, 2);
const NEARLY_FULL_PERCENT: u64 = 80;
const FULL_PERCENT: u64 = 95;

pub(super) fn check(facts: &ServerFacts) -> Vec<Finding> {
    let address = &facts.address;
    let Some((product, version)) = &facts.product else {
        let summary =
            format!("{address} denies INFO, so its persistence, eviction and memory were not checked");
        return vec![Finding::warning(
            "server",
            summary,
            "add `+info` to the user's ACL, or check those by hand",
        )];
    };
    let title = format!("{product} {version} at {address}");
    let mut numbers = version.split('.').map(|number| number.parse().unwrap_or(0));
    let server = match (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0)) {
        found if *product == "Redis" && found < OLDEST_VERSION => Finding::serious(
            "server",
            format!("{title} is too old"),
            "upgrade to Redis 6.2 or later, or to Valkey",
        ),
        _ => Finding::ok("server", format!("{title}; replicas: {}", facts.replicas.unwrap_or(0))),
    };
    [Some(server), persistence(facts), eviction(facts), memory(facts)].into_iter().flatten().collect()
}

fn persistence(facts: &ServerFacts) -> Option<Finding> {
    let (check, address) = ("persistence", &facts.address);
    if facts.cannot_save {
        let summary = format!("{address} could not write to its disk, and may refuse writes");
        return Some(Finding::serious(check, summary, "read its log, and make room on the disk"));
    }
    match facts.persistence_hazard() {
        Some(Hazard { danger, remedy }) => {
            Some(Finding::warning(check, format!("{address}: {danger}"), remedy))
        }
        None => facts
            .has_append_only_file
            .map(|_| Finding::ok(check, format!("{address} keeps an append-only file"))),
    }
}

fn eviction(facts: &ServerFacts) -> Option<Finding> {
    let (check, address) = ("eviction", &facts.address);
    match facts.eviction_hazard() {
        Some(Hazard { danger, remedy }) => {
            Some(Finding::serious(check, format!("{address}: {danger}"), remedy))
        }
        None => {
            facts.eviction_policy.as_ref().map(|_| Finding::ok(check, format!("{address} never drops keys")))
        }
    }
}

fn memory(facts: &ServerFacts) -> Option<Finding> {
    let mebibytes = |bytes: u64| bytes as f64 / f64::from(1 << 20);
    let (check, used) = ("memory", facts.memory?);
    let uses = format!("{} uses {:.1} MiB", facts.address, mebibytes(used));
    let Some(limit) = facts.max_memory.filter(|&limit| limit > 0) else {
        return Some(Finding::ok(check, format!("{uses}, and has no maxmemory")));
    };
    let percent = used.saturating_mul(100) / limit;
    let summary = format!("{uses} of {:.1} MiB ({percent}%)", mebibytes(limit));
    let remedy = "it refuses enqueues when full: add workers to drain the backlog, delete dead jobs, or raise `maxmemory`";
    Some(match percent {
        FULL_PERCENT.. => Finding::serious(check, summary, remedy),
        NEARLY_FULL_PERCENT.. => Finding::warning(check, summary, remedy),
        _ => Finding::ok(check, summary),
    })
}
