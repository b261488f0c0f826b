//! The sender stops halfway and starts again. Some mailboxes do not exist, and some refuse the first try.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use windlass::JobId;

use crate::database::Database;
use crate::newsletter::{
    EDITOR, MailProvider, Refusal, ReportJob, SCHEMA, SendIssueJob, open_batch, send, send_issue,
};
use crate::stage::{Checks, Stage, alarm, drained, tell, until};

const ISSUE: u32 = 42;
const READERS: usize = 300;
const UNKNOWN: usize = 6;
const BUSY: usize = 12;
const ADDED_BEFORE_THE_STOP: usize = 120;
/// What the provider allows.
const PER_SECOND: usize = 100;

pub(crate) async fn play(stage: &mut Stage, checks: &mut Checks) -> anyhow::Result<()> {
    let (client, database) = (stage.connect().await?, Database::open("readers.db")?);
    database.script(SCHEMA).await?;
    let readers: Vec<_> = (0..READERS).map(address).collect();
    for reader in &readers {
        database.execute("INSERT INTO readers VALUES (?, ?)", (ISSUE, reader.clone())).await?;
    }
    let provider = Arc::new(Provider::default());
    for _ in 0..2 {
        let mail: Arc<dyn MailProvider> = provider.clone();
        stage
            .start_worker(|worker| worker.handler::<SendIssueJob>().handler::<ReportJob>().state(mail))
            .await?;
    }
    tell(format!(
        "Two workers send issue {ISSUE} to {READERS} readers, at {PER_SECOND} emails a second between them"
    ));

    let began = Instant::now();
    let first_part = readers[..ADDED_BEFORE_THE_STOP].iter().map(|to| send_issue(ISSUE, to.clone()));
    open_batch(&client, ISSUE).await?.add(first_part).await?;
    alarm(format!(
        "The sender stops after adding {ADDED_BEFORE_THE_STOP} of them, and leaves the batch open"
    ));
    until("the first emails have gone out", async || Ok(provider.log().delivered.len() >= PER_SECOND / 2))
        .await?;
    send(&client, &database, ISSUE).await?;
    tell("It starts again, opens the same batch, adds the rest and closes it");
    tell(format!("{UNKNOWN} mailboxes do not exist, and {BUSY} ask to try later"));

    until("the editor has a report", async || Ok(!provider.log().texts_to(EDITOR).is_empty())).await?;
    let took = began.elapsed().as_secs_f64();
    send(&client, &database, ISSUE).await?;
    drained(&client, "newsletter").await?;

    let log = provider.log();
    let reports = log.texts_to(EDITOR);
    tell(format!("After {took:.1} s the callback tells the editor: {}", reports.join(" | ")));
    tell("Sending the issue once more adds nothing");
    let served_once = |reader: &&String| log.texts_to(reader).len() == 1;
    let right_report = format!("Issue {ISSUE}: {} of {READERS} sent, {UNKNOWN} failed", READERS - UNKNOWN);
    let to_readers = || log.requests.iter().filter(|(to, _)| to != EDITOR);
    // A busy machine can delay and bunch requests, but cannot make one early.
    let earliest = |place: usize| began + Duration::from_secs((place / PER_SECOND) as u64);
    let early = to_readers().enumerate().filter(|&(place, &(_, at))| at < earliest(place));
    let after_report = log.requests.iter().skip_while(|(to, _)| to != EDITOR).filter(|(to, _)| to != EDITOR);

    checks.equal(
        "readers got exactly one email",
        readers.iter().filter(served_once).count(),
        READERS - UNKNOWN,
    );
    checks.equal("of them after a retry", log.deferred.iter().filter(served_once).count(), BUSY);
    checks.equal("emails went out sooner than the rate allows", early.count(), 0);
    checks.equal("report was sent", reports.len(), 1);
    checks.equal(
        "report has the right counts",
        reports.iter().filter(|&&text| text == right_report).count(),
        1,
    );
    checks.equal("emails were tried after the report", after_report.count(), 0);
    Ok(())
}

/// They sort as their numbers do.
fn address(reader: usize) -> String {
    let domain = match reader {
        _ if reader % (READERS / UNKNOWN) == 1 => "unknown",
        _ if reader % (READERS / BUSY) == 2 => "busy",
        _ => "mail",
    };
    format!("reader-{reader:03}@{domain}.example")
}

#[derive(Default)]
struct Provider(Mutex<Log>);

#[derive(Default)]
struct Log {
    /// The recipient and the time of each, in order.
    requests: Vec<(String, Instant)>,
    deferred: HashSet<String>,
    /// The recipient and the text, by key.
    delivered: HashMap<String, (String, String)>,
}

impl Provider {
    fn log(&self) -> MutexGuard<'_, Log> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Log {
    fn texts_to(&self, recipient: &str) -> Vec<&str> {
        self.delivered.values().filter(|(to, _)| to == recipient).map(|(_, text)| text.as_str()).collect()
    }
}

impl MailProvider for Provider {
    fn send(&self, key: &JobId, to: &str, text: &str) -> Result<(), Refusal> {
        let mut log = self.log();
        log.requests.push((to.into(), Instant::now()));
        if to.ends_with("@unknown.example") {
            return Err(Refusal::NoSuchMailbox);
        }
        if to.ends_with("@busy.example") && log.deferred.insert(to.into()) {
            return Err(Refusal::TryLater);
        }
        log.delivered.insert(key.to_string(), (to.into(), text.into()));
        Ok(())
    }
}
