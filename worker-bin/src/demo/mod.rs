//! `windlass demo`: real jobs on real worker processes, and a check of what they produced.

mod audit;
mod crash;
mod evidence;
mod fleet;
mod receiver;
mod scenario;
mod screen;
mod stay;
mod workload;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Context;
use clap::Parser;
use tokio::signal::unix::{SignalKind, signal};

use self::fleet::Fleet;
use self::scenario::Scenario;

pub(crate) const ABOUT: &str = "Run thousands of jobs, kill a worker midway, and check that none is lost";

#[derive(Parser)]
#[command(bin_name = "windlass demo", no_binary_name = true, about = ABOUT)]
struct Options {
    /// A scenario to play instead, which checks its own outcome
    #[arg(conflicts_with_all = ["stay", "port"])]
    name: Option<Scenario>,
    /// Keep a workload going until Ctrl-C, and serve the web UI for it
    #[arg(long)]
    stay: bool,
    /// The web UI's port on 127.0.0.1 [default: any that is free]
    #[arg(long, requires = "stay")]
    port: Option<u16>,
    /// A part of a scenario, for the processes that the demo starts
    #[arg(long, hide = true, num_args = 1..)]
    stage: Vec<String>,
}

pub(crate) async fn run(args: Vec<OsString>) -> ExitCode {
    let options = Options::parse_from(args);
    if !options.stage.is_empty() {
        return scenarios::run(&options.stage).await;
    }
    let outcome = if let Some(scenario) = options.name {
        play_scenario(scenario).await
    } else if options.stay {
        stay_until_interrupted(options.port.unwrap_or(0)).await
    } else {
        crash_and_check().await
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            screen::complain(&error);
            ExitCode::FAILURE
        }
    }
}

async fn crash_and_check() -> anyhow::Result<()> {
    let outcome = with_fleet(crash::play).await?.context("interrupted")?;
    screen::summarize(&outcome).and(outcome.audit.verdict())
}

async fn play_scenario(scenario: Scenario) -> anyhow::Result<()> {
    with_fleet(async |fleet, folder| scenario.play(fleet, folder).await).await?.context("interrupted")
}

async fn stay_until_interrupted(port: u16) -> anyhow::Result<()> {
    with_fleet(async |fleet, folder| stay::play(fleet, folder, port).await).await.map(drop)
}

/// Cleans up however `play` ends. Gives `None` if a signal ended it.
async fn with_fleet<T>(
    play: impl AsyncFnOnce(&mut Fleet, &Path) -> anyhow::Result<T>,
) -> anyhow::Result<Option<T>> {
    // Listen first, so that no signal ends this process while it has something to clean up.
    let interrupted = interruption()?;
    let folder = tempfile::Builder::new().prefix("windlass-demo-").tempdir()?;
    let mut fleet = Fleet::new(folder.path())?;

    let outcome = tokio::select! {
        // Ctrl-C also stops the workers, which is then not the cause to report.
        biased;
        () = interrupted => Ok(None),
        outcome = play(&mut fleet, folder.path()) => outcome.map(Some),
    };

    let stopped = fleet.stop().await;
    let removed = folder.close().context("cannot remove the demo's folder");
    outcome.and_then(|outcome| stopped.and(removed).map(|()| outcome))
}

fn interruption() -> std::io::Result<impl Future<Output = ()>> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hangup = signal(SignalKind::hangup())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            _ = hangup.recv() => {}
        }
    })
}
