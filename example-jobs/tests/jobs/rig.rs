use std::time::Duration;

use windlass::testing::{Harness, Outcome, TestContext};
use windlass::{Job, JobId, JobType, Worker};

pub(crate) const HOUR: Duration = Duration::from_secs(3600);

/// A harness that runs the handler of `J`, with its state.
pub(crate) async fn harness<J: JobType>(state: impl Send + Sync + 'static) -> Harness {
    let mut harness = Harness::start().await;
    harness.set_worker(Worker::builder(harness.client()).handler::<J>().state(state));
    harness
}

/// Calls the handler, which must succeed.
pub(crate) async fn done(context: &mut TestContext, job: Job) -> JobId {
    let id = context.id_of(&job);
    assert_eq!(context.call(job).await, Outcome::Done(()));
    id
}

/// Calls the handler, and gives its error, which must be one that is not retried.
pub(crate) async fn permanent_error(context: &mut TestContext, job: Job) -> String {
    match context.call(job).await {
        Outcome::Permanent(error) => error,
        other => panic!("{other:?}"),
    }
}

/// The same for an error that is retried after the backoff.
pub(crate) async fn passing_error(context: &mut TestContext, job: Job) -> String {
    match context.call(job).await {
        Outcome::Failed(error) => error,
        other => panic!("{other:?}"),
    }
}
