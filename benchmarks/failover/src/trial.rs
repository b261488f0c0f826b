use std::time::{Duration, Instant};

use windlass_test_support::{Cluster, SentinelGroup, Server, Signal, eventually};

use crate::load::Load;

const META: &str = "windlass:{default}:meta";
const JOBS: &str = "windlass:{default}:jobs";
const WARM_UP_JOBS: u64 = 100;

#[derive(Clone, Copy)]
pub enum Mishap {
    Killed,
    Frozen,
    Replaced,
}

pub async fn sentinel(mishap: Mishap) -> Duration {
    let group = SentinelGroup::start(1, &[]).await;
    let [primary, replica] = group.servers() else { unreachable!("one replica was asked for") };
    time(group.url(), primary, replica, mishap, group.fail_over()).await
}

pub async fn cluster(mishap: Mishap) -> Duration {
    let cluster = Cluster::start(1, &[]).await;
    let (primary, replica) =
        (&cluster.nodes()[cluster.primary_of(META)], &cluster.nodes()[cluster.replica_of(META)]);
    time(cluster.url(), primary, replica, mishap, cluster.fail_over(META)).await
}

/// The clock starts when the replica becomes a primary, which is before anyone can announce that.
async fn time(
    url: String,
    primary: &Server,
    replica: &Server,
    mishap: Mishap,
    replace: impl Future,
) -> Duration {
    let _load = Load::start(url).await;
    eventually("jobs flow", async || counts(primary).is_some_and(|(done, _)| done > WARM_UP_JOBS)).await;
    let cause = async {
        match mishap {
            Mishap::Killed => primary.signal(Signal::KILL),
            Mishap::Frozen => primary.signal(Signal::STOP),
            Mishap::Replaced => drop(replace.await),
        }
    };
    let watch = async {
        let is_primary = || replica.call::<String>(&["INFO", "replication"]).contains("role:master");
        eventually("the replica is promoted", async || is_primary()).await;
        let promoted = Instant::now();
        let mut inherited = None;
        // More than it inherited: a job was enqueued, read and acknowledged on the new primary.
        eventually("work resumes", async || {
            counts(replica).is_some_and(|(done, left)| done > *inherited.get_or_insert(done + left))
        })
        .await;
        promoted.elapsed()
    };
    tokio::join!(cause, watch).1
}

/// The jobs that are done, and those that are not. `None` while a cluster is down.
fn counts(server: &Server) -> Option<(u64, u64)> {
    let both = "return {tonumber(redis.call('HGET', KEYS[1], 'done')) or 0, redis.call('HLEN', KEYS[2])}";
    server.try_call(&["EVAL", both, "2", META, JOBS]).ok()
}
