//! What operators have said about a queue, as this worker last heard it.

use std::collections::BTreeSet;

use crate::Handler;
use crate::job::{Gate, Limits, Rate, line_name};

#[derive(Clone, PartialEq)]
pub(super) struct Control {
    pub(super) paused: bool,
    /// Whether somebody follows its events.
    pub(super) listened: bool,
    pub(super) overrides_version: String,
    /// The names of the lines and scopes that have an override.
    pub(super) overridden: BTreeSet<String>,
}

impl Control {
    /// Until Redis has answered, the queue may be paused.
    pub(super) fn unknown() -> Self {
        Self { paused: true, listened: false, overrides_version: String::new(), overridden: BTreeSet::new() }
    }

    /// A handler's limits. If it lacks one that is overridden, it gets one that holds nothing back by itself,
    /// so that its jobs pass through a line to which the override applies.
    pub(super) fn limits_of(&self, handler: &Handler) -> Limits {
        let mut limits = handler.0.limits;
        if self.overridden.is_empty() {
            return limits;
        }
        let is_overridden = |kind| self.overridden.contains(&line_name(kind, handler.scope(), None));
        limits.gate = limits.gate.or(is_overridden("concurrency").then_some(Gate::Concurrency(u32::MAX)));
        limits.rate = limits.rate.or(is_overridden("rate").then_some(Rate { limit: u32::MAX, per_ms: 1 }));
        limits
    }
}
