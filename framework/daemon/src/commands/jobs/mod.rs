//! `jobs`

mod list;
mod repair;
mod show;
mod why;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use windlass::{JobState, RepairAction};

use crate::context::Context;
use crate::failure::Failure;

#[derive(clap::Subcommand)]
pub(crate) enum Jobs {
    /// List the jobs in one state
    List(list::List),
    /// Show a job, with its arguments and errors
    Show {
        /// The job's id, as `enqueue` and `jobs list` print it
        id: String,
    },
    /// Say why a job is not running, and what will change that
    Why {
        /// The job's id
        id: String,
    },
    /// Make dead or scheduled jobs due now
    Retry(repair::Selection),
    /// Cancel jobs, running ones too
    Cancel(repair::Selection),
    /// Delete jobs that are not running
    Delete(repair::Selection),
}

impl Jobs {
    pub(super) async fn run(self, context: &mut Context) -> Result<(), Failure> {
        match self {
            Self::List(list) => list.run(context).await,
            Self::Show { id } => show::run(context, &id.trim().parse()?).await,
            Self::Why { id } => why::run(context, &id.trim().parse()?).await,
            Self::Retry(jobs) => jobs.run(RepairAction::Retry, context).await,
            Self::Cancel(jobs) => jobs.run(RepairAction::Cancel, context).await,
            Self::Delete(jobs) => jobs.run(RepairAction::Delete, context).await,
        }
    }
}

fn state_parser() -> impl TypedValueParser<Value = JobState> {
    PossibleValuesParser::new(JobState::ALL.iter().map(|state| state.as_str())).try_map(|name| name.parse())
}
