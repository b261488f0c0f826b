//! Mistakes that are caught before a worker starts.

use std::time::Duration;

use windlass::{Client, ErrorKind, Worker, WorkerBuilder, job};

use crate::fixture::NoteJob;

/// Nothing here connects.
fn worker() -> WorkerBuilder {
    Worker::builder(Client::builder("unix:///nonexistent/redis.sock").connect_lazy().unwrap())
}

#[job(queue = "plain")]
async fn stateless() {}

#[job]
fn only_declared();

#[test]
fn a_bad_setting_or_missing_part_is_named_with_its_remedy() {
    let plain = || worker().handler::<StatelessJob>();
    for (worker, says) in [
        (plain().lease(Duration::from_secs(1)), "the lease is 1s: use 2s to 1day"),
        (plain().concurrency(0), "concurrency is 0: use 1 to"),
        (plain().queue_slots("plain", 0), "slots of queue plain is 0"),
        (plain().queue("a b"), r#"bad queue name "a b""#),
        (plain().max_error_size(0), "max_error_size is 0"),
        (worker().handler::<OnlyDeclaredJob>(), "use my_jobs as _;"),
        (worker().handler::<NoteJob>(), "takes a `&it::fixture::Journal`, which the worker does not have"),
    ] {
        let error = worker.build().unwrap_err();
        assert!(error.kind() == ErrorKind::Invalid && error.to_string().contains(says), "{error}");
    }
}

#[test]
fn state_is_needed_only_for_the_queues_that_are_served() {
    assert!(worker().build().is_err());
    assert!(worker().queue("plain").build().is_ok());
}
