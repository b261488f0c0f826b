//! Plain data and pure rules. Nothing here talks to Redis.

mod backoff;
mod envelope;
mod failure;
mod foreign;
mod id;
mod names;
mod request;
mod state;
pub(crate) mod time;

pub use backoff::Backoff;
pub(crate) use envelope::{Envelope, EnvelopeWriter};
pub(crate) use failure::Failure;
pub use failure::{FailureKind, JobFailure};
pub(crate) use foreign::{Adoption, ForeignEntry};
pub use id::JobId;
pub(crate) use id::{EntryId, Serial};
pub(crate) use names::{check_job_name, check_key_part};
pub use request::Job;
pub(crate) use request::{Due, NewJob};
pub use state::JobState;
