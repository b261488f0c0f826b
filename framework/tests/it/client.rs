use std::collections::{BTreeMap, HashSet};
use std::time::{Duration, SystemTime};

use windlass::{Client, ErrorKind, Job, JobState};
use windlass_test_support::{Server, Setup};

use crate::fixture::{Fixture, HOUR, READY, fail, note, numbered, start};

#[tokio::test]
async fn many_jobs_keep_their_order_and_their_ids_sort_by_it() {
    let fixture = Fixture::new().await;
    let job = |label: String| if label.ends_with('7') { note(label).queue("other") } else { note(label) };
    let handles = fixture.client.enqueue_many(numbered(2000).map(job)).await.unwrap();
    assert!(handles.is_sorted_by_key(|handle| handle.id().to_string()));

    let stored: Vec<_> = fixture.list(JobState::Ready, 500).await.into_iter().map(|job| job.id).collect();
    let in_default = handles.iter().map(|handle| handle.id().clone()).filter(|id| id.queue() == "default");
    assert_eq!(stored, in_default.collect::<Vec<_>>());
    let stats = fixture.client.admin().stats().await.unwrap();
    assert_eq!(
        stats.iter().map(|queue| (&*queue.name, queue.ready)).collect::<Vec<_>>(),
        [("default", 1800), ("other", 200)]
    );
}

#[tokio::test]
async fn concurrent_enqueues_share_round_trips() {
    let fixture = Fixture::new().await;
    fixture.enqueue(note("opens the queue".into())).await;
    let before = fixture.server.calls("evalsha");
    let enqueue = |label| {
        let client = fixture.client.clone();
        async move { client.enqueue(note(label)).await.unwrap().id().clone() }
    };
    let ids = numbered(1000).map(enqueue).collect::<tokio::task::JoinSet<_>>().join_all().await;
    assert_eq!(ids.iter().collect::<HashSet<_>>().len(), 1000);
    assert_eq!(fixture.stats().await.ready, 1001);
    assert!(fixture.server.calls("evalsha") - before < 100);
}

#[tokio::test]
async fn a_job_waits_in_an_outbox_with_its_options_and_joins_others_in_a_list() {
    let fixture = Fixture::new().await;
    let row = serde_json::to_value(fail("saved".into()).retries(0).delay(HOUR)).unwrap();
    let jobs = [serde_json::from_value::<Job>(row).unwrap(), note("fresh".into()).erase()];
    let handles = fixture.client.enqueue_many(jobs).await.unwrap();
    let _worker = start(fixture.worker());
    fixture.done(1).await;
    fixture.server.advance_clock("default", 2 * HOUR);
    assert_eq!(fixture.job_when(handles[0].id(), JobState::Dead).await.attempts, 1);
    assert_eq!(fixture.labels(), ["fresh", "saved"]);
}

#[tokio::test]
async fn a_bad_job_is_refused_with_its_cause() {
    let fixture = Fixture::new().await;
    let job = || note("x".into());
    for (job, cause) in [
        (job().queue("a{b}"), "bad queue name"),
        (job().queue(""), "bad queue name"),
        (job().queue("#catalog"), "bad queue name"),
        (job().delay(Duration::MAX), "delay must be at most 100 years"),
        (job().at(SystemTime::UNIX_EPOCH - HOUR), "1970 to 2999"),
        (job().at(SystemTime::UNIX_EPOCH + 10_000_000 * HOUR), "1970 to 2999"),
        (job().timeout(Duration::ZERO), "timeout must be above zero"),
        (job().backoff(Duration::MAX), "backoff must be at most"),
        (note("x".repeat(Client::DEFAULT_MAX_PAYLOAD)), "over the limit of 1048576"),
        (Job::raw("two\nlines", BTreeMap::<u8, u8>::new()), "bad job name"),
        (Job::raw("note", ["x"]), "must be a JSON object"),
        (Job::raw("note", BTreeMap::from([((1, 2), 3)])), "cannot be written as JSON"),
    ] {
        let error = fixture.client.enqueue(job).await.unwrap_err();
        assert!(error.kind() == ErrorKind::Invalid && error.to_string().contains(cause), "{error}");
    }
    assert_eq!(fixture.server.call::<u64>(&["DBSIZE"]), 0);
}

#[tokio::test]
async fn a_failed_bulk_enqueue_says_which_jobs_went_in() {
    let fixture = Fixture::new().await;
    fixture.enqueue(note("opens the queue".into())).await;
    let limit = fixture.server.primary_of(READY).info("used_memory") + 3_000_000;
    fixture.server.call::<()>(&["CONFIG", "SET", "maxmemory", &limit.to_string()]);
    let jobs =
        std::iter::once(note("x".into()).queue("?")).chain((0..10_000).map(|_| note("x".repeat(1000))));
    let error = fixture.client.enqueue_many(jobs).await.unwrap_err();

    let results = error.results();
    assert_eq!((results.len(), results[0].as_ref().unwrap_err().kind()), (10_001, ErrorKind::Invalid));
    let stored = results.iter().flatten().count();
    assert!(stored > 0 && results[1..=stored].iter().all(Result::is_ok));
    assert_eq!(fixture.stats().await.ready, 1 + stored as u64);
    let refusal = results[stored + 1].as_ref().unwrap_err();
    assert!(refusal.kind() == ErrorKind::Full && refusal.to_string().contains("maxmemory"), "{refusal}");
}

#[tokio::test]
async fn a_resend_after_a_lost_reply_makes_no_second_job() {
    let fixture = Fixture::new().await;
    let proxy = fixture.proxy().await;
    let client = Client::connect(proxy.url()).await.unwrap();
    client.enqueue(note("first".into())).await.unwrap();
    proxy.drop_reply_containing("\r\n");
    client.enqueue_many([note("second".into()), note("third".into()).delay(HOUR)]).await.unwrap();
    let stats = fixture.stats().await;
    assert_eq!((proxy.cuts(), stats.ready, stats.scheduled), (1, 2, 1));
}

#[tokio::test]
async fn an_error_tells_a_job_that_was_not_sent_from_one_in_doubt() {
    let server = Setup::chosen().await;
    let proxy = server.proxy_for(READY).await;
    let client = Client::builder(proxy.url()).timeout(Duration::from_secs(4)).connect().await.unwrap();
    client.enqueue(note("connects to the queue's primary".into())).await.unwrap();
    proxy.go_silent();
    assert_eq!(client.enqueue(note("x".into())).await.unwrap_err().kind(), ErrorKind::OutcomeUnknown);
    proxy.heal();
    client.enqueue(note("x".into())).await.unwrap();

    let url = server.url();
    drop(server);
    assert_eq!(Client::connect(&url).await.unwrap_err().kind(), ErrorKind::Unreachable);
    let client = Client::builder(url).timeout(Duration::from_secs(1)).connect_lazy().unwrap();
    assert_eq!(client.enqueue(note("x".into())).await.unwrap_err().kind(), ErrorKind::Unreachable);
}

#[tokio::test]
async fn namespaces_do_not_see_each_other() {
    let fixture = Fixture::new().await;
    fixture.server.grant(&["~shop:*", "&shop:*"]);
    let other = Client::builder(fixture.server.url()).namespace("shop").connect().await.unwrap();
    other.enqueue(note("x".into())).await.unwrap();
    assert_eq!(fixture.client.admin().stats().await.unwrap(), []);
    assert!(fixture.server.call::<Vec<String>>(&["KEYS", "*"]).iter().all(|key| key.starts_with("shop:{")));
}

#[tokio::test]
async fn a_password_works_encoded_or_on_its_own_and_is_never_shown() {
    Setup::does_not_apply("it writes its own URLs, as `connections` does for a Sentinel");
    let server = Server::with_options(&["--requirepass", "123#s3cret/@%"]).await;
    let url = |password: &str| format!("redis://default:{password}@127.0.0.1:{}", server.port());
    let client = Client::connect(url("123%23s3cret%2F%40%25")).await.unwrap();
    Client::builder(server.url()).password("123#s3cret/@%").connect().await.unwrap();
    assert!(!format!("{client:?}").contains("s3cret"));

    for (url, kind) in [
        (url("123#s3cret/@%"), ErrorKind::Invalid),
        (url("123/s3cret"), ErrorKind::Invalid),
        (url("s3cret").replace("redis:", "http:"), ErrorKind::Invalid),
        (url("wrong-s3cret"), ErrorKind::Refused),
        (server.url(), ErrorKind::Refused),
    ] {
        let error = Client::connect(url).await.unwrap_err();
        let shown = format!("{error:?}");
        assert!(
            error.kind() == kind && !shown.contains("s3cret") && !shown.contains("default:123"),
            "{shown}"
        );
    }
}

#[test]
fn a_client_outlives_the_runtime_that_it_connected_on() {
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let fixture = runtime().block_on(Fixture::new());
    for _ in 0..5 {
        runtime().block_on(fixture.enqueue(note("x".into())));
    }
    assert_eq!(runtime().block_on(fixture.stats()).ready, 5);
}
