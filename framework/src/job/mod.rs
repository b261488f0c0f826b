//! Plain data and pure rules. Nothing here talks to Redis.

mod backoff;
mod declaration;
mod envelope;
mod failure;
mod foreign;
mod id;
mod key;
mod limits;
mod names;
mod priority;
mod redaction;
mod request;
mod state;
pub(crate) mod time;

pub use backoff::Backoff;
pub use declaration::{JobType, Policy};
pub(crate) use envelope::{Envelope, EnvelopeWriter};
pub(crate) use failure::Failure;
pub use failure::{FailureKind, JobFailure};
pub(crate) use foreign::{Adoption, ForeignEntry, digest_of_fields};
pub use id::JobId;
pub(crate) use id::{EntryId, Serial};
pub use key::{KeyPart, digest_key, render_key};
pub(crate) use key::{line_name, parse_line_name, singleton_lock, stored_key};
pub(crate) use limits::Applied;
pub use limits::{Gate, Hold, Keys, Limits, Rate};
pub(crate) use names::{check_job_name, check_key_part};
pub use priority::Priority;
pub(crate) use redaction::{redacted, scrubbed};
pub use request::Job;
pub(crate) use request::{Due, NewJob};
pub use state::JobState;
