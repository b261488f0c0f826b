//! What `#[job]` registers, and what a handler sees. Generic code ends here.

mod cancellation;
mod context;
mod cron;
mod glue;
mod job_error;
mod registry;
mod state;

pub(crate) use cancellation::{CancelReason, Cancellation};
pub(crate) use context::Environment;
pub use context::JobContext;
pub use glue::{
    Entry, HandlerReturn, Registration, Signature, StateNeed, check_args, decode, keys_of, new_job,
};
pub use job_error::{JobError, JobResult};
pub(crate) use job_error::{Steer, describe};
pub use registry::Handler;
pub(crate) use state::StateMap;
