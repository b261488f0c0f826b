//! Those who wait for a lock stand in one line for each name, and only the first asks Redis. So a release
//! costs each process an attempt or two, however many wait. All lines share one subscription.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use futures_util::future::join_all;
use tokio::sync::{Mutex, Notify, watch};
use tokio::time::sleep;

use super::Locker;
use crate::store::{LockStore, until_unwanted};

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// Each name to its line and how many stand in it.
type Lines = HashMap<Arc<str>, (Arc<Line>, usize)>;

#[derive(Default)]
pub(super) struct Waiters {
    lines: watch::Sender<Lines>,
    listening: AtomicBool,
}

#[derive(Default)]
pub(super) struct Line {
    /// Held by the first in line. It is fair, so the others follow in order.
    pub(super) front: Mutex<()>,
    /// Remembers a release that comes during an attempt.
    pub(super) released: Notify,
}

/// A place in a line. The last one to go takes the line and its subscription along.
pub(super) struct Place<'a> {
    waiters: &'a Waiters,
    name: &'a str,
    pub(super) line: Arc<Line>,
}

impl Waiters {
    pub(super) fn has_line(&self, name: &str) -> bool {
        self.lines.borrow().contains_key(name)
    }

    fn wake(&self, name: &str) {
        if let Some((line, _)) = self.lines.borrow().get(name) {
            line.released.notify_one();
        }
    }
}

impl<'a> Place<'a> {
    pub(super) fn take(locker: &'a Locker, name: &'a Arc<str>) -> Self {
        let (waiters, mut line) = (&locker.waiters, Arc::default());
        waiters.lines.send_if_modified(|lines| {
            let (shared, length) = lines.entry(name.clone()).or_insert_with(|| (Arc::clone(&line), 0));
            line = shared.clone();
            *length += 1;
            *length == 1
        });
        Self { waiters, name, line }
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        self.waiters.lines.send_if_modified(|lines| {
            let Some((_, length)) = lines.get_mut(self.name) else { return false };
            *length -= 1;
            *length == 0 && lines.remove(self.name).is_some()
        });
    }
}

/// Starts the listener unless it is running. Waiters call this before each pause, so one that ended just as
/// they came, or with its runtime, is replaced.
pub(super) fn keep_listening(locker: &Arc<Locker>) {
    if !locker.waiters.listening.swap(true, SeqCst) {
        locker.spawn(Listener(locker.clone()).run());
    }
}

struct Listener(Arc<Locker>);

impl Listener {
    async fn run(self) {
        let Locker { servers, waiters, .. } = &*self.0;
        tokio::select! {
            () = until_unwanted(&waiters.lines) => {}
            _ = join_all(servers.all().iter().map(|store| listen(store, waiters))) => {}
        }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        let waiters = &self.0.waiters;
        waiters.listening.store(false, SeqCst);
        waiters.lines.borrow().values().for_each(|(line, _)| line.released.notify_one());
    }
}

async fn listen(store: &LockStore, waiters: &Waiters) {
    let mut pause = FIRST_PAUSE;
    loop {
        let worked = AtomicBool::new(false);
        let wake = |name: &str| {
            worked.store(true, SeqCst);
            waiters.wake(name);
        };
        let Err(error) = store.listen(waiters.lines.subscribe(), wake).await;
        tracing::debug!(%error, "cannot listen for released locks, so waiters only poll");
        pause = if worked.into_inner() { FIRST_PAUSE } else { (pause * 2).min(LONGEST_PAUSE) };
        sleep(pause).await;
    }
}
