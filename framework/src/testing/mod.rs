//! For the tests of an application, behind the feature `testing`.
//!
//! A [`TestContext`] calls one handler, with no Redis. A [`Harness`] has a real Redis and a worker that runs only
//! when it is told to, under a clock that the test moves. Both panic where a test could not go on.

mod context;
mod harness;
mod server;

pub use context::{Outcome, TestContext};
pub use harness::{Drained, Enqueued, Harness};

use crate::JobType;
use crate::job::Envelope;

/// `None` if it is a job of another type.
fn args_of<J: JobType>(envelope: &Envelope) -> Option<J> {
    let decode = || serde_json::from_slice(envelope.payload());
    (envelope.name() == J::NAME)
        .then(|| or_panic(&format!("read the arguments of a job {}", J::NAME), decode()))
}

#[track_caller]
fn or_panic<T>(task: &str, outcome: Result<T, impl std::fmt::Display>) -> T {
    match outcome {
        Ok(value) => value,
        Err(error) => panic!("cannot {task}: {error}"),
    }
}
