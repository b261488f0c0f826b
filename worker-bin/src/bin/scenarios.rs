//! What `windlass demo NAME` runs. It is a program of its own because a daemon serves every handler that it links.

use std::process::ExitCode;

#[tokio::main]
async fn main() -> ExitCode {
    scenarios::run().await
}
