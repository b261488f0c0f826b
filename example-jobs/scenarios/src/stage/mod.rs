//! What the stories share: workers, narration, waits and checks.

mod checks;
mod wait;

use std::io::{Write, stderr, stdin};
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use console::{StyledObject, style};
use rustix::process::{Pid, Signal, kill_process};
use tokio::process::{Child, Command};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use windlass::{Client, Worker, WorkerBuilder};

pub(crate) use self::checks::Checks;
pub(crate) use self::wait::{all, drained, until, within};

/// Plays a story, ends the processes that it started, and fails unless all of its checks hold.
pub(crate) async fn perform(
    url: &str,
    story: impl AsyncFnOnce(&mut Stage, &mut Checks) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let (started, mut input) = (Instant::now(), input_lines());
    let mut stage = Stage { url: url.into(), workers: JoinSet::new(), processes: Vec::new() };
    let mut checks = Checks::default();
    let outcome = tokio::select! {
        outcome = story(&mut stage, &mut checks) => Some(outcome),
        () = async { while input.recv().await.is_some() {} } => None,
    };
    for process in &mut stage.processes {
        // An error means that it has ended already.
        let _ = process.kill().await;
    }
    let Some(outcome) = outcome else { bail!("the story was cut short") };
    if let Some(ended) = stage.workers.try_join_next() {
        ended?.context("a worker broke down")?;
    }
    outcome?;
    checks.conclude(&mut std::io::stdout(), started.elapsed())
}

pub(crate) struct Stage {
    url: String,
    workers: JoinSet<Result<(), windlass::Error>>,
    processes: Vec<Child>,
}

impl Stage {
    pub(crate) fn url(&self) -> &str {
        &self.url
    }

    /// A client with connections of its own, as another process would have.
    pub(crate) async fn connect(&self) -> anyhow::Result<Client> {
        connect(&self.url).await
    }

    /// Starts a worker in this process.
    pub(crate) async fn start_worker(
        &mut self,
        equip: impl FnOnce(WorkerBuilder) -> WorkerBuilder,
    ) -> anyhow::Result<()> {
        let worker = equip(Worker::builder(self.connect().await?)).build()?;
        self.workers.spawn(worker.run());
        Ok(())
    }

    /// Starts this program again, with pipes to its standard input and output.
    pub(crate) fn start_process(&mut self, arguments: &[String]) -> anyhow::Result<&mut Child> {
        let mut command = Command::new(std::env::current_exe()?);
        command
            .args(crate::INVOCATION)
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .kill_on_drop(true);
        self.processes.push(command.spawn().context("cannot start a worker")?);
        self.processes.last_mut().context("no process was started")
    }

    /// No process is reaped before the story ends, so its id cannot have become another's.
    pub(crate) fn signal(&self, pid: u32, signal: Signal) -> anyhow::Result<()> {
        let own = self.processes.iter().filter_map(Child::id).find(|&id| id == pid);
        let own = own.and_then(|id| Pid::from_raw(id.cast_signed())).context("there is no such worker")?;
        Ok(kill_process(own, signal)?)
    }
}

pub(crate) async fn connect(url: &str) -> anyhow::Result<Client> {
    // A busy machine must not look like an outage.
    Ok(Client::builder(url).timeout(Duration::from_secs(60)).connect().await?)
}

/// Gives a message for each line of standard input, and closes when that does.
pub(crate) fn input_lines() -> mpsc::UnboundedReceiver<()> {
    let (sender, receiver) = mpsc::unbounded_channel();
    // Not on the blocking pool, which a runtime that shuts down waits for.
    std::thread::spawn(move || stdin().lines().map_while(Result::ok).try_for_each(|_| sender.send(())));
    receiver
}

pub(crate) fn tell(news: impl AsRef<str>) {
    narrate(style("•").green(), style(news.as_ref()));
}

pub(crate) fn alarm(news: impl AsRef<str>) {
    narrate(style("•").red(), style(news.as_ref()).bold());
}

fn narrate(mark: StyledObject<&str>, news: StyledObject<&str>) {
    // A terminal that has closed must not keep the story from cleaning up.
    let _ = writeln!(stderr(), "{} {}", mark.for_stderr(), news.for_stderr());
}
