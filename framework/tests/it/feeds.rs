//! Jobs from the streams and lists of other programs.

use serde::{Deserialize, Serialize};
use windlass::{Client, FailureKind, JobContext, JobState, job};
use windlass_test_support::{DEADLINE, eventually, eventually_some};

use crate::fixture::{Fixture, Journal, numbered, start};

#[job(stream = "sensors")]
async fn measured(
    sensor: String,
    degrees: f64,
    ok: Option<bool>,
    tags: Option<Vec<u8>>,
    journal: &Journal,
    ctx: &JobContext,
) {
    journal.note(format!("{sensor} {degrees} {ok:?} {tags:?}"), ctx);
}

#[derive(Serialize, Deserialize)]
struct Reading {
    degrees: f64,
}

#[job(stream = "sensors")]
async fn measured_whole(reading: Reading, journal: &Journal, ctx: &JobContext) {
    journal.note(format!("whole {}", reading.degrees), ctx);
}

#[job(redact = "password")]
async fn log_in(_user: String, _password: String) {}

impl Fixture {
    fn measure(&self, id: &str, fields: &str) {
        self.server
            .call::<()>(&["XADD", "sensors", id].into_iter().chain(fields.split(' ')).collect::<Vec<_>>());
    }
}

#[tokio::test]
async fn plain_fields_take_the_types_of_the_parameters_and_the_stream_is_never_trimmed() {
    let fixture = Fixture::new().await;
    fixture.server.grant(&["~sensors"]);
    fixture.measure("*", "sensor 007 degrees 21.5 unknown x");
    let _worker = start(fixture.worker().handler::<MeasuredJob>().handler::<MeasuredWholeJob>());
    fixture.done(2).await;
    fixture.measure("*", "tags [1,2] ok true degrees -3 sensor 42");
    fixture.done(4).await;
    let mut labels = fixture.labels();
    labels.sort();
    assert_eq!(labels, ["007 21.5 None None", "42 -3 Some(true) Some([1, 2])", "whole -3", "whole 21.5"]);
    assert_eq!(fixture.server.call::<u64>(&["XLEN", "sensors"]), 2);
}

#[tokio::test]
async fn an_entry_that_does_not_fit_waits_and_one_that_is_no_job_goes_dead() {
    let fixture = Fixture::new().await;
    fixture.server.grant(&["~sensors"]);
    fixture.measure("*", "sensor a degrees warm");
    fixture.measure("*", "sensor a sensor b");
    fixture.measure("*", "sensor c degrees 1");
    let _worker = start(fixture.worker().handler::<MeasuredJob>());
    fixture
        .stats_when("each has its place", |stats| {
            (stats.scheduled, stats.dead, stats.totals.done) == (1, 1, 1)
        })
        .await;
    let dead = fixture.list(JobState::Dead, 1).await.remove(0);
    assert_eq!(
        (dead.errors[0].kind, &dead.args[..]),
        (FailureKind::Malformed, &b"6:sensor,1:a,6:sensor,1:b,"[..])
    );
}

#[tokio::test]
async fn a_stream_that_is_made_anew_with_lower_ids_loses_nothing() {
    let fixture = Fixture::new().await;
    fixture.server.grant(&["~sensors"]);
    fixture.measure("18446744073709551615-5", "degrees 1");
    let _worker = start(fixture.worker().handler::<MeasuredWholeJob>());
    fixture.done(1).await;
    fixture.server.call::<()>(&["DEL", "sensors"]);
    fixture.measure("1-1", "degrees 2");
    fixture.done(2).await;
    assert_eq!(fixture.labels(), ["whole 1", "whole 2"]);
}

#[tokio::test]
async fn the_items_of_a_list_become_jobs_once_and_in_order_through_lost_replies() {
    for list in ["legacy:jobs", "old:{tagged}:jobs"] {
        let fixture = Fixture::new().await;
        fixture.server.grant(&[format!("~{list}")]);
        fixture.server.grant_extra("List intake");
        let push = |item: &str| fixture.server.call::<()>(&["LPUSH", list, item]);
        [r#"{"label": "object"}"#, r#""string""#, "plain {text"].into_iter().for_each(push);
        let proxy = fixture.server.proxy_for(list).await;
        let client = Client::builder(proxy.url()).timeout(DEADLINE).connect().await.unwrap();
        proxy.cut_at_random(4, 6);
        let feeders = [(); 2]
            .map(|()| start(fixture.worker_through(client.clone()).upkeep_only().list_intake(list, "note")));
        numbered(300).for_each(|item| push(&item));
        fixture.stats_when("all are jobs", |stats| stats.ready >= 303).await;
        proxy.heal();
        for feeder in feeders {
            feeder.stop().await;
        }

        let _worker = start(fixture.worker().concurrency(1).list_intake(list, "note"));
        push("last");
        fixture.started(304).await;
        let first = ["object", "string", "plain {text"].map(String::from);
        assert_eq!(
            fixture.labels(),
            Vec::from_iter(first.into_iter().chain(numbered(300)).chain(["last".into()]))
        );
        let staging = fixture.server.call::<Vec<String>>(&["KEYS", "*:intake:*"]).remove(0);
        eventually("nothing is staged", async || fixture.server.call::<u64>(&["XLEN", &staging]) == 0).await;
    }
}

#[tokio::test]
async fn a_bad_intake_is_refused_at_the_start() {
    let fixture = Fixture::new().await;
    let intake = |list, handler| fixture.worker().list_intake(list, handler);
    for (worker, cause) in [
        (intake("a", "nite"), "no handler named \"nite\""),
        (intake("a", "note").list_intake("a", "hold"), "given twice"),
        (intake("a}b", "note"), "bad list"),
        (intake("", "note"), "bad list"),
    ] {
        assert!(worker.build().unwrap_err().to_string().contains(cause), "{cause}");
    }
}

#[tokio::test]
async fn an_item_whose_secret_cannot_be_told_apart_is_hidden_whole() {
    let fixture = Fixture::new().await;
    fixture.server.grant(&["~logins"]);
    fixture.server.grant_extra("List intake");
    fixture.server.call::<()>(&["LPUSH", "logins", r#"["user", "hunter2"]"#]);
    let _feeder = start(fixture.worker().handler::<LogInJob>().upkeep_only().list_intake("logins", "log_in"));
    fixture.stats_when("it is a job", |stats| stats.ready == 1).await;
    let listed = async || fixture.client.admin().workers().await.unwrap().pop();
    assert_eq!(eventually_some("it is listed", listed).await.list_intakes["logins"], "log_in");
    assert_eq!(fixture.list(JobState::Ready, 1).await[0].args, br#"{"message":"[redacted]"}"#);
}
