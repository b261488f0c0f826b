use std::time::Duration;

use driver_common::{Options, Payload, now_us};
use redis::aio::MultiplexedConnection;
use redis::{Value, cmd};
use tokio::task::JoinSet;

use crate::{DELAYED, STREAM, connect};

const GROUP: &str = "g";
const LONGEST_PROMOTER_SLEEP_US: u64 = 250_000;

/// Keeps `--lanes` reads of `--count` entries in flight.
pub(crate) async fn work(options: &Options) {
    let mut connection = connect(options).await;
    let mut create_group = cmd("XGROUP");
    create_group.arg(&["CREATE", STREAM, GROUP, "0", "MKSTREAM"]);
    create_group.exec_async(&mut connection).await.expect("create the group");

    let mut tasks = JoinSet::new();
    tasks.spawn(promote(connection));
    for _ in 0..options.require("lanes") {
        tasks.spawn(lane(connect(options).await, options.require("count")));
    }
    tasks.join_all().await;
}

/// Sends the acks of each batch in one pipeline with the read of the next.
async fn lane(mut connection: MultiplexedConnection, count: usize) {
    let mut read = cmd("XREADGROUP");
    read.arg(&["GROUP", GROUP, "worker", "BLOCK", "0", "COUNT"]).arg(count).arg(&["STREAMS", STREAM, ">"]);

    let mut reply = read.query_async(&mut connection).await.expect("read");
    loop {
        let mut entry_ids = Vec::with_capacity(count);
        for (entry_id, job) in entries(reply) {
            driver_common::handle(job).await;
            entry_ids.push(entry_id);
        }
        let mut pipeline = redis::pipe();
        pipeline.cmd("XACK").arg(STREAM).arg(GROUP).arg(&entry_ids).ignore();
        pipeline.cmd("XDEL").arg(STREAM).arg(&entry_ids).ignore();
        pipeline.add_command(read.clone());
        let mut replies: Vec<Value> = pipeline.query_async(&mut connection).await.expect("ack and read");
        reply = replies.pop().expect("the reply to the read");
    }
}

async fn promote(mut connection: MultiplexedConnection) {
    let mut load = cmd("SCRIPT");
    load.arg("LOAD").arg(include_str!("promote.lua"));
    let sha: String = load.query_async(&mut connection).await.expect("load the script");
    loop {
        let mut call = cmd("EVALSHA");
        call.arg(&sha).arg(2).arg(STREAM).arg(DELAYED).arg(now_us() / 1000);
        let next_due_ms: Option<u64> = call.query_async(&mut connection).await.expect("promote");
        let wait_us = next_due_ms.map_or(u64::MAX, |ms| (ms * 1000).saturating_sub(now_us()));
        tokio::time::sleep(Duration::from_micros(wait_us.min(LONGEST_PROMOTER_SLEEP_US))).await;
    }
}

/// Takes apart `[[stream, [[entry id, [field, job]], ..]]]` without copying.
fn entries(reply: Value) -> impl Iterator<Item = (Vec<u8>, Payload)> {
    items(reply).flat_map(|stream| items(pair(stream).1)).map(|entry| {
        let (entry_id, fields) = pair(entry);
        (bytes(entry_id), serde_json::from_slice(&bytes(pair(fields).1)).expect("a payload"))
    })
}

fn items(value: Value) -> impl Iterator<Item = Value> {
    match value {
        Value::Array(items) => items.into_iter(),
        other => panic!("expected an array, got {other:?}"),
    }
}

fn pair(value: Value) -> (Value, Value) {
    let mut items = items(value);
    items.next().zip(items.next()).expect("two items")
}

fn bytes(value: Value) -> Vec<u8> {
    match value {
        Value::BulkString(bytes) => bytes,
        other => panic!("expected a string, got {other:?}"),
    }
}
