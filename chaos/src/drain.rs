//! Lets a healed deployment finish its work, and notes what remains in it.

use std::collections::HashMap;
use std::time::Duration;

use tokio::time::{Instant, sleep};
use windlass::{Admin, Client, JobId, JobState, QueueStats};
use windlass_test_support::Server;

use crate::deployment::Deployment;
use crate::workloads::QUEUES;

/// How long nothing may move before it counts as stuck. It only bounds a failure, so it is generous.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);
const LOOK_EVERY: Duration = Duration::from_millis(100);
/// Longer than Redis keeps receipts and removed schedules.
const PAST_ALL_RETENTION: Duration = Duration::from_secs(3600);
/// The endings of the keys that an empty queue and the catalogue keep.
const PERMANENT: [&str; 3] = ["}:meta", "{#catalog}:queues", "{#catalog}:schedules:stamp"];

#[derive(Default)]
pub(crate) struct Remains {
    pub(crate) stuck: Vec<String>,
    pub(crate) dead: HashMap<JobId, Dead>,
    pub(crate) totals: Totals,
    pub(crate) keys: usize,
    pub(crate) stray_keys: Vec<String>,
}

pub(crate) struct Dead {
    pub(crate) attempts: u32,
    pub(crate) crashes: u32,
}

/// What Redis has counted, over all queues.
#[derive(Default)]
pub(crate) struct Totals {
    pub(crate) done: u64,
    pub(crate) failed: u64,
    pub(crate) died: u64,
    pub(crate) recovered: u64,
}

/// `workers` are the ids of those that are alive.
pub(crate) async fn drain(client: &Client, deployment: &Deployment, workers: &[u32]) -> Remains {
    let admin = client.admin();
    let stats =
        until_none(async || admin.stats().await.unwrap(), |all| all.iter().map(QueueStats::unfinished).sum())
            .await;
    let stuck =
        stats.iter().filter(|queue| queue.unfinished() > 0).map(|queue| format!("{queue:?}")).collect();
    let sum = |count: fn(&QueueStats) -> u64| stats.iter().map(count).sum();
    let totals = Totals {
        done: sum(|queue| queue.totals.done),
        failed: sum(|queue| queue.totals.failed),
        died: sum(|queue| queue.totals.died),
        recovered: sum(|queue| queue.totals.recovered),
    };

    let mut dead = HashMap::new();
    for queue in QUEUES {
        take_dead(&admin, queue, &mut dead).await;
        deployment.home_of(queue).await.advance_clock(queue, PAST_ALL_RETENTION);
    }
    let (keys, stray_keys) =
        until_none(async || survey_keys(deployment, workers), |(_, stray)| stray.len() as u64).await;
    Remains { stuck, dead, totals, keys, stray_keys }
}

/// Looks until nothing is left, or until what is left has stopped shrinking.
async fn until_none<T>(look: impl AsyncFn() -> T, left: impl Fn(&T) -> u64) -> T {
    let (mut least, mut since) = (u64::MAX, Instant::now());
    loop {
        let seen = look().await;
        if left(&seen) < least {
            (least, since) = (left(&seen), Instant::now());
        }
        if least == 0 || since.elapsed() > PATIENCE {
            return seen;
        }
        sleep(LOOK_EVERY).await;
    }
}

async fn take_dead(admin: &Admin, queue: &str, dead: &mut HashMap<JobId, Dead>) {
    loop {
        let jobs = admin.jobs(queue, JobState::Dead, None, 500).await.unwrap().jobs;
        if jobs.is_empty() {
            return;
        }
        for job in jobs {
            admin.delete(&job.id).await.unwrap();
            dead.insert(job.id, Dead { attempts: job.attempts, crashes: job.crashes });
        }
    }
}

/// How many keys there are, and those that should be gone.
fn survey_keys(deployment: &Deployment, workers: &[u32]) -> (usize, Vec<String>) {
    let (mut count, mut stray) = (0, Vec::new());
    for primary in deployment.primaries().into_iter().map(|index| &deployment.servers()[index]) {
        let keys: Vec<String> = primary.call(&["KEYS", "*"]);
        count += keys.len();
        stray.extend(keys.into_iter().filter(|key| !may_stay(primary, key, workers)));
    }
    (count, stray)
}

fn may_stay(server: &Server, key: &str, workers: &[u32]) -> bool {
    if key.ends_with(":fence") {
        server.call::<i64>(&["PTTL", key]) != -1
    } else if key.ends_with("{#catalog}:workers") {
        server.call::<usize>(&["ZCARD", key]) <= workers.len()
    } else if key.contains("}:ready") {
        type Consumer = HashMap<String, String>;
        let is_alive = |it: &Consumer| workers.iter().any(|id| it["name"].contains(&format!(":{id}:")));
        let consumers: Vec<Consumer> = server.call(&["XINFO", "CONSUMERS", key, "workers"]);
        server.call::<u64>(&["XLEN", key]) == 0 && consumers.iter().all(is_alive)
    } else {
        PERMANENT.iter().any(|ending| key.ends_with(ending))
    }
}
