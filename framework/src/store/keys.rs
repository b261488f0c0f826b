//! Names every key. All keys of a queue share a hash tag, so a script never spans two cluster slots.

/// The consumer group of every stream.
pub(super) const GROUP: &str = "workers";

/// One of a queue's streams.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Lane {
    /// Jobs that have had their turn once: recovered, handed back or adopted.
    Front,
    Ready,
    /// Jobs that were running when two workers died.
    Suspect,
}

impl Lane {
    pub(crate) const ALL: [Self; 3] = [Self::Front, Self::Ready, Self::Suspect];

    /// As the scripts spell it.
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Front => "front",
            Self::Ready => "ready",
            Self::Suspect => "suspect",
        }
    }
}

/// In the order in which `lua/lib/queue.lua` reads them. The streams come last, in the order of [`Lane`].
const QUEUE_KEYS: [&str; 9] =
    ["meta", "jobs", "due", "dead", "receipts", "receipts:due", "ready:front", "ready", "ready:suspect"];

pub(super) struct QueueKeys([String; QUEUE_KEYS.len()]);

impl QueueKeys {
    pub(super) fn new(namespace: &str, queue: &str) -> Self {
        Self(QUEUE_KEYS.map(|suffix| format!("{namespace}:{{{queue}}}:{suffix}")))
    }

    pub(super) fn all(&self) -> &[String] {
        &self.0
    }

    pub(super) fn stream(&self, lane: Lane) -> &str {
        &self.0[QUEUE_KEYS.len() - Lane::ALL.len() + lane as usize]
    }
}

pub(super) fn wake_channel(namespace: &str, queue: &str) -> String {
    format!("{namespace}:{{{queue}}}:wake")
}

pub(super) fn catalog_queues(namespace: &str) -> String {
    format!("{namespace}:{{#catalog}}:queues")
}
