//! What every Rust driver shares: the command line, the job, the load shapes and the handler.
//!
//! `drivers/bullmq/driver.js` is the same for Node, and must be kept in step.

mod handler;
mod load;
mod options;
mod payload;

pub use handler::handle;
pub use load::{Producer, produce};
pub use options::{Mode, Options};
pub use payload::{Payload, now_us};

/// Parses the command line and runs `driver` on tokio. `switches` names the driver's own settings.
pub fn run(switches: &[&str], driver: impl AsyncFnOnce(&Options)) {
    let options = Options::parse(switches);
    if options.mode == Mode::Work {
        handler::start(&options);
    }
    let mut runtime = match options.get("threads") {
        Some(1) => tokio::runtime::Builder::new_current_thread(),
        _ => tokio::runtime::Builder::new_multi_thread(),
    };
    if let Some(threads) = options.get("threads") {
        runtime.worker_threads(threads);
    }
    runtime.enable_all().build().expect("start tokio").block_on(driver(&options));
}
