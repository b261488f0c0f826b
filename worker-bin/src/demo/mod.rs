//! `windlass demo`: real jobs on real worker processes, and a check of what they produced.

mod audit;
mod crash;
mod evidence;
mod fleet;
mod receiver;
mod screen;
mod workload;

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::{Context, anyhow};
use clap::Parser;
use tokio::signal::unix::{SignalKind, signal};

use self::crash::Outcome;
use self::fleet::Fleet;

pub(crate) const ABOUT: &str = "Run thousands of jobs, kill a worker midway, and check that none is lost";

#[derive(Parser)]
#[command(bin_name = "windlass demo", no_binary_name = true, about = ABOUT)]
struct Options {}

pub(crate) async fn run(args: Vec<OsString>) -> ExitCode {
    let Options {} = Options::parse_from(args);
    match play().await.and_then(|outcome| screen::summarize(&outcome).and(outcome.audit.verdict())) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            screen::complain(&error);
            ExitCode::FAILURE
        }
    }
}

async fn play() -> anyhow::Result<Outcome> {
    // Listen first, so that no signal ends this process while it has something to clean up.
    let interrupted = interruption()?;
    let folder = tempfile::Builder::new().prefix("windlass-demo-").tempdir()?;
    let mut fleet = Fleet::new(folder.path())?;

    let outcome = tokio::select! {
        // Ctrl-C also stops the workers, which is then not the cause to report.
        biased;
        () = interrupted => Err(anyhow!("interrupted")),
        outcome = crash::play(&mut fleet, folder.path()) => outcome,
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
