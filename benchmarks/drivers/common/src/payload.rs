use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

/// The arguments of every job: about 100 bytes as JSON, with the default body.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Payload {
    pub id: u64,
    /// When the job should start, in microseconds since the epoch.
    pub t: u64,
    pub to: String,
    pub body: String,
}

impl Payload {
    /// When the job should start.
    pub fn due(&self) -> SystemTime {
        UNIX_EPOCH + Duration::from_micros(self.t)
    }

    /// The same for queues that count in milliseconds, rounded up so as not to make them early.
    pub fn due_ms(&self) -> u64 {
        self.t.div_ceil(1000)
    }
}

/// Microseconds since the epoch, on the clock that Redis and the harness read too.
pub fn now_us() -> u64 {
    UNIX_EPOCH.elapsed().expect("the clock is past 1970").as_micros() as u64
}
