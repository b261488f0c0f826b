//! A call that finds its work done still writes, so that a `WAIT` after it cannot confirm falsely.

use redis::Commands;
use windlass::{Client, Missed, Schedule};
use windlass_test_support::{Setup, eventually, in_time};

use crate::fixture::{Fixture, HOUR, READY, note, start};

/// The offset of replication moves only on a server that has a replica, and pings would move it too.
async fn replicated() -> Fixture {
    let fixture = Fixture::on(Setup::chosen_with_replicas().await).await;
    fixture.server.call::<()>(&["CONFIG", "SET", "repl-ping-replica-period", "3600"]);
    fixture
}

#[tokio::test]
async fn a_resent_enqueue_makes_a_replicated_write_even_at_maxmemory() {
    let fixture = replicated().await;
    let server = fixture.server.primary_of(READY);
    let proxy = fixture.proxy().await;
    let client = Client::builder(proxy.url()).timeout(HOUR / 12).connect().await.unwrap();
    client.enqueue(note("opens the queue".into())).await.unwrap();

    proxy.lose_replies();
    let before_the_resend = async {
        fixture.stats_when("the first send has run", |stats| stats.ready == 2).await;
        // One more round trip, in which the proxy reads the reply that it is to lose.
        fixture.stats().await;
        server.call::<()>(&["CONFIG", "SET", "maxmemory", "1"]);
        let offset = server.info("master_repl_offset");
        proxy.heal();
        offset
    };
    let both = async { tokio::join!(client.enqueue(note("resent".into())), before_the_resend) };
    let (resent, offset) = in_time("the resend is answered", both).await;
    resent.unwrap();
    assert!(server.info("master_repl_offset") > offset);

    let refusal = client.enqueue(note("new".into())).await.unwrap_err();
    assert!(refusal.to_string().contains("maxmemory"), "{refusal}");
    assert_eq!(fixture.stats().await.ready, 2);
}

#[tokio::test]
async fn a_resent_tick_makes_a_replicated_write_even_at_maxmemory() {
    let fixture = replicated().await;
    let server = fixture.server.primary_of(READY);
    let (replica, proxy) = (fixture.server.replica_of(READY), fixture.proxy().await);
    fixture.half_past(&["default"]);
    // The first send makes four large jobs, and so fills Redis.
    let (schedule, large) = (Schedule::cron("@hourly").unwrap().missed(Missed::All), "x".repeat(1_000_000));
    fixture.client.put_schedule("a", schedule, note(large)).await.unwrap();
    server.advance_clock("default", 4 * HOUR);
    let limit = server.info("used_memory") + 800_000;
    server.call::<()>(&["CONFIG", "SET", "maxmemory", &limit.to_string()]);

    // Only the reply to a tick is a list of one pair of numbers.
    proxy.drop_reply_containing("*1\r\n*2\r\n:0\r\n");
    let client = Client::connect(proxy.url()).await.unwrap();
    let _worker = start(fixture.worker_through(client).queue("default").upkeep_only());
    // A replica in a cluster answers reads only on request, and one elsewhere refuses the request.
    let mut replica = replica.connection();
    _ = redis::cmd("READONLY").exec(&mut replica);
    let has_it = async || replica.hexists("windlass:{default}:meta", "repeated_calls").unwrap();
    eventually("the replica has the resend's write", has_it).await;

    let refusal = fixture.client.enqueue(note("new".into())).await.unwrap_err();
    assert!(refusal.to_string().contains("maxmemory"), "{refusal}");
    assert_eq!((proxy.cuts(), fixture.stats().await.ready), (1, 4));
}
