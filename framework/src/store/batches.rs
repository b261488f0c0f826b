//! The verbs of batches. All of them share one hash slot, and reach the queues through its outbox.

use std::time::Duration;

use redis::FromRedisValue;

use super::fault::odd_reply;
use super::outbox::{Outbox, Parcel};
use super::queue::nothing_to_open;
use super::scripts::{self, Call};
use super::{Sender, Store, keys};
use crate::job::time::ceil_ms;
use crate::job::{Addressed, BatchInfo, EntryId, Serial};
use crate::{Error, ErrorKind};

pub(crate) struct BatchStore<'a> {
    store: &'a Store,
    keys: [String; 9],
}

pub(crate) enum Search<'a> {
    Id(Serial),
    Key(&'a str),
    /// That many, newest first, from before this one.
    Page(Option<Serial>, usize),
    /// That many of the open ones that have had no add for so long.
    Idle(Duration, usize),
}

impl Store {
    pub(crate) fn batches(&self) -> BatchStore<'_> {
        BatchStore { store: self, keys: keys::batches(&self.namespace) }
    }
}

impl BatchStore<'_> {
    /// Gives the batch that has the key, which is a new one unless there was one.
    pub(crate) async fn open(
        &self,
        key: &str,
        keep: Duration,
        callback: Option<&Addressed>,
    ) -> Result<BatchInfo, Error> {
        let mut call = scripts::BATCH_OPEN.call(&self.keys);
        call.arg(Serial::next()).arg(key).arg(ceil_ms(keep));
        if let Some((queue, job)) = callback {
            call.arg(queue).job(job);
        }
        let (id, record): (_, String) = self.run_durably(&call).await?;
        BatchInfo::parse(id, &record).ok_or_else(odd_reply)
    }

    /// Counts the jobs and stores them in the outbox. Gives the position up to which to [`forward`](Self::forward).
    pub(crate) async fn add(
        &self,
        sender: &mut Sender,
        (batch, by_member): (Serial, bool),
        jobs: &[Addressed],
    ) -> Result<EntryId, Error> {
        let mut call = scripts::BATCH_ADD.call(&self.keys);
        call.arg(sender.next_call()).arg(batch).arg(if by_member { "member" } else { "" });
        for (queue, job) in jobs {
            call.arg(queue).job(job);
        }
        let reply: String = self.run_durably(&call).await?;
        EntryId::parse(reply.as_bytes()).ok_or_else(|| match reply.as_str() {
            "missing" => Self::missing(),
            state => Error::new(
                ErrorKind::WrongState,
                format_args!("the batch is {state}, so it takes no more jobs: open one under another key"),
            ),
        })
    }

    /// `verb` is `close`, `cancel` or `delete`.
    pub(crate) async fn end(&self, batch: Serial, verb: &str) -> Result<(), Error> {
        let (exists, last): (bool, _) =
            self.run_durably(scripts::BATCH_END.call(&self.keys).arg(batch).arg(verb)).await?;
        self.forward(last, |_| true).await;
        // The resend of a deletion finds nothing.
        if exists || verb == "delete" { Ok(()) } else { Err(Self::missing()) }
    }

    /// With the id before which there may be more.
    pub(crate) async fn find(&self, search: Search<'_>) -> Result<(Vec<BatchInfo>, Option<Serial>), Error> {
        let mut call = scripts::BATCH_LIST.call(&self.keys);
        match search {
            Search::Id(id) => call.arg("id").arg(id),
            Search::Key(key) => call.arg("key").arg(key),
            Search::Page(before, limit) => {
                call.arg("before").arg(before.map(|id| id.to_string()).unwrap_or_default()).arg(limit)
            }
            Search::Idle(span, limit) => call.arg("idle").arg(ceil_ms(span)).arg(limit),
        };
        let (found, next): (Vec<(Serial, String)>, _) = self.store.run(&call).await?;
        let batches = found.iter().map(|(id, record)| BatchInfo::parse(*id, record)).collect::<Option<_>>();
        Ok((batches.ok_or_else(odd_reply)?, next))
    }

    /// A failure is not the caller's: the parcels are stored, and a worker's [`sweep`](Self::sweep) finds them.
    pub(crate) async fn forward(&self, last: Option<EntryId>, is_wanted: impl Fn(&str) -> bool) {
        if last.is_some()
            && let Err(error) = self.outbox().forward(last, is_wanted).await
        {
            tracing::warn!(%error, "jobs of a batch are stored, and wait for a worker to bring them to their queue");
        }
    }

    /// Forwards what others have left, and forgets what has expired. Without batches it is one command.
    pub(crate) async fn sweep(&self) -> Result<(), Error> {
        let [_, receipts, _, outbox, records, ..] = &self.keys;
        if self.store.query::<u64>(redis::cmd("EXISTS").arg(&[receipts, outbox, records])).await? == 0 {
            return Ok(());
        }
        while self.store.run(&scripts::BATCH_TIDY.call(&self.keys)).await? {}
        self.outbox().forward(None, |_| true).await
    }

    pub(crate) fn missing() -> Error {
        Error::new(
            ErrorKind::NotFound,
            "the batch is gone: it was deleted, or finished longer ago than it is kept",
        )
    }

    /// Counts the members that have ended in the queue `source`.
    pub(super) async fn count(&self, source: &str, parcels: &[Parcel]) -> Result<(), Error> {
        let mut call = scripts::BATCH_COUNT.call(&self.keys);
        call.arg(source);
        for Parcel { position, detail, body, .. } in parcels {
            call.arg(position).arg(detail).arg(body);
        }
        self.forward(self.run_durably(&call).await?, |_| true).await;
        Ok(())
    }

    fn outbox(&self) -> Outbox<'_> {
        Outbox { store: self.store, source: keys::BATCHES, keys: &self.keys, holder: "" }
    }

    async fn run_durably<T: FromRedisValue>(&self, call: &Call) -> Result<T, Error> {
        self.store.run_durably(call, nothing_to_open).await
    }
}
