//! A worker process of the sale, from inside and from outside. It can be told to halt in the middle of a sale,
//! so that a signal finds it holding the lock.

use std::io::{Write, stdout};
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Barrier};
use std::time::Duration;

use anyhow::Context;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{ChildStdin, ChildStdout};
use windlass::Worker;

use super::FILE;
use crate::database::Database;
use crate::flash_sale::{BuyJob, Payments};
use crate::stage::{Stage, connect, input_lines, within};

pub(crate) const ROLE: &str = "flash-sale-worker";

/// Shorter than the default, to keep the wait for recovery short.
const LEASE: Duration = Duration::from_secs(3);
const SLOTS: usize = 16;

pub(super) struct Seller {
    pub(super) pid: u32,
    input: ChildStdin,
    output: Lines<BufReader<ChildStdout>>,
}

impl Seller {
    /// The process ends when this is dropped.
    pub(super) fn start(stage: &mut Stage, halt_after_sales: Option<u32>) -> anyhow::Result<Self> {
        let mut arguments = vec![ROLE.into(), stage.url().into()];
        arguments.extend(halt_after_sales.map(|sales| sales.to_string()));
        let process = stage.start_process(&arguments)?;
        let parts = process.id().zip(process.stdin.take()).zip(process.stdout.take());
        let ((pid, input), output) = parts.context("the worker has no pipes")?;
        Ok(Self { pid, input, output: BufReader::new(output).lines() })
    }

    /// Waits until it has read the stock and not yet written it, and gives the buyer.
    pub(super) async fn halted(&mut self) -> anyhow::Result<u32> {
        within("a worker is in the middle of a sale", async {
            let line = self.output.next_line().await?;
            Ok(line.with_context(|| format!("worker {} has ended", self.pid))?.parse()?)
        })
        .await
    }

    pub(super) async fn go_on(&mut self) -> std::io::Result<()> {
        self.input.write_all(b"\n").await
    }
}

/// The `main` of the process.
pub(crate) async fn work(url: &str, halt_after_sales: Option<u32>) -> anyhow::Result<()> {
    let bank = Arc::new(Bank { halt_after_sales, sales: AtomicU32::new(0), go_on: Barrier::new(2) });
    let worker = Worker::builder(connect(url).await?)
        .handler::<BuyJob>()
        .state(Database::open(FILE)?)
        .state(bank.clone() as Arc<dyn Payments>)
        .concurrency(SLOTS)
        .lease(LEASE)
        .build()?;
    let mut input = input_lines();
    std::thread::spawn(move || {
        while input.blocking_recv().is_some() {
            bank.go_on.wait();
        }
        // A runtime that shut down in order would wait for a halted sale.
        std::process::exit(0)
    });
    Ok(worker.run().await?)
}

struct Bank {
    halt_after_sales: Option<u32>,
    sales: AtomicU32,
    go_on: Barrier,
}

impl Payments for Bank {
    fn authorize(&self, buyer: u32) -> anyhow::Result<()> {
        if Some(self.sales.fetch_add(1, SeqCst)) == self.halt_after_sales {
            writeln!(stdout(), "{buyer}")?;
            self.go_on.wait();
        }
        Ok(())
    }
}
