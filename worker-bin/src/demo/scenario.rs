//! `windlass demo NAME`: lends a private Redis and a folder to the program that has the scenarios.

use std::path::Path;

use anyhow::{Context, ensure};
use clap::ValueEnum;
use tokio::process::Command;

use super::fleet::Fleet;

/// To name its library here would link the scenarios' handlers into `windlass work`.
const PROGRAM: &str = "windlass-scenarios";

#[derive(Clone, Copy, ValueEnum)]
pub(super) enum Scenario {
    /// 5,000 buyers, 100 items, one worker frozen and one killed
    FlashSale,
    /// A payment races the job that cancels an unpaid order
    OrderTimeout,
    /// A batch of rate-limited emails, then a report
    Newsletter,
    /// Three devices get every message in order, though one goes offline
    ChatSync,
    /// 1,000 readers of an expired key make one database query
    Cache,
}

impl Scenario {
    pub(super) async fn play(self, fleet: &mut Fleet, folder: &Path) -> anyhow::Result<()> {
        let name = self.to_possible_value().context("the scenario has no name")?;
        let program = std::env::current_exe()?.canonicalize()?.with_file_name(PROGRAM);
        ensure!(
            program.exists(),
            "the scenarios are in {}, which is missing; `cargo build --package windlass-worker` builds it \
             beside windlass",
            program.display()
        );
        // This worker only keeps Redis running. A scenario starts its own.
        fleet.start(1).await?;
        let mut command = Command::new(&program);
        command.arg(name.get_name()).arg(fleet.url()).current_dir(folder);
        let status =
            fleet.host(&mut command).await.with_context(|| format!("cannot run {}", program.display()))?;
        ensure!(status.success(), "the scenario {} ended with {status}", name.get_name());
        Ok(())
    }
}
