//! Takes and releases locks that nobody else wants, and prints how many a second.
//!
//! Usage: `driver-locks windlass|bare|plain MODE PORT TASKS MILLISECONDS`

mod bare;

use std::time::{Duration, Instant};

use tokio::task::JoinSet;
use windlass::{Client, LockMode};

use crate::bare::Bare;

type Failure = Box<dyn std::error::Error + Send + Sync>;

#[derive(Clone)]
enum Side {
    Windlass(Client),
    Bare(Bare),
}

impl Side {
    async fn cycle(&mut self, name: &str) -> Result<(), Failure> {
        match self {
            Self::Windlass(client) => {
                Ok(client.lock(name).try_acquire().await?.ok_or("a lock was busy")?.release().await?)
            }
            Self::Bare(bare) => bare.cycle(name).await,
        }
    }

    async fn rate(&self, tasks: usize, span: Duration) -> Result<f64, Failure> {
        let (started, mut running) = (Instant::now(), JoinSet::new());
        for task in 0..tasks {
            let (mut side, name) = (self.clone(), format!("order:{task}"));
            running.spawn(async move {
                let mut cycles = 0;
                while started.elapsed() < span {
                    side.cycle(&name).await?;
                    cycles += 1;
                }
                Ok(cycles)
            });
        }
        let cycles = running.join_all().await.into_iter().sum::<Result<u32, Failure>>()?;
        Ok(f64::from(cycles) / started.elapsed().as_secs_f64())
    }
}

#[tokio::main]
async fn main() -> Result<(), Failure> {
    let arguments: Vec<String> = std::env::args().collect();
    let [_, side, mode, port, tasks, milliseconds] = &arguments[..] else {
        return Err("usage: driver-locks windlass|bare|plain MODE PORT TASKS MILLISECONDS".into());
    };
    let (url, mode) = (format!("redis://127.0.0.1:{port}"), mode.parse::<LockMode>()?);
    let side = match side.as_str() {
        "windlass" => Side::Windlass(Client::builder(url).lock_mode(mode).connect().await?),
        "bare" | "plain" => Side::Bare(Bare::connect(&url, mode, side == "plain").await?),
        _ => return Err("the side is windlass, bare or plain".into()),
    };
    let (tasks, span) = (tasks.parse()?, Duration::from_millis(milliseconds.parse()?));
    side.rate(tasks, span / 10).await?;
    println!("{}", side.rate(tasks, span).await?);
    Ok(())
}
