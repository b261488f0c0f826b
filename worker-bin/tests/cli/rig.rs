use std::fs;
use std::io::{Seek, Write};
use std::path::PathBuf;
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;
use windlass_test_support::{Process, Server, eventually};

pub(crate) const MAIL: &str = "send_welcome_email";
pub(crate) const ADA: &str = r#"{"to":"ada@example.com","name":"Ada"}"#;

/// A working folder, and a Redis of the test's own that every command is pointed at.
pub(crate) struct Rig {
    dir: TempDir,
    redis: (&'static str, String),
}

/// What a finished command left behind.
pub(crate) struct Ran {
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Rig {
    pub(crate) async fn start() -> (Self, Server) {
        let server = Server::start().await;
        (Self::at(server.url()), server)
    }

    pub(crate) fn at(url: String) -> Self {
        Self { dir: TempDir::new().unwrap(), redis: ("REDIS_URL", url) }
    }

    /// Points at a socket that does not exist.
    pub(crate) fn without_redis() -> Self {
        let dir = TempDir::new().unwrap();
        Self { redis: ("REDIS_URL", format!("unix://{}/absent.sock", dir.path().display())), dir }
    }

    pub(crate) fn embedded(folder: &str) -> Self {
        Self { dir: TempDir::new().unwrap(), redis: ("WINDLASS_EMBEDDED", folder.into()) }
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    pub(crate) fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_windlass"));
        command.args(arguments).current_dir(&self.dir).env_clear();
        command.env("PATH", std::env::var_os("PATH").unwrap()).env(self.redis.0, &self.redis.1);
        command
    }

    pub(crate) fn run(&self, arguments: &[&str]) -> Ran {
        run(&mut self.command(arguments))
    }

    pub(crate) fn run_with_input(&self, arguments: &[&str], input: &[u8]) -> Ran {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(input).unwrap();
        file.rewind().unwrap();
        run(self.command(arguments).stdin(file))
    }

    pub(crate) fn json(&self, arguments: &[&str]) -> Value {
        serde_json::from_str(&run(self.command(arguments).arg("--json")).succeeded()).unwrap()
    }

    /// Gives the job's id.
    pub(crate) fn enqueue(&self, arguments: &[&str]) -> String {
        run(self.command(&["enqueue"]).args(arguments)).succeeded().trim_end().into()
    }

    pub(crate) fn jobs(&self, state: &str) -> Vec<Value> {
        self.json(&["jobs", "list", "--state", state])["jobs"].as_array().unwrap().clone()
    }

    pub(crate) async fn until_jobs(&self, state: &str, count: usize) {
        eventually(&format!("{count} jobs are {state}"), async || self.jobs(state).len() == count).await;
    }

    pub(crate) async fn until_mailed(&self, id: &str) {
        eventually("the mail is written", async || self.path(&format!("mail/{id}.eml")).exists()).await;
    }

    pub(crate) async fn worker(&self, arguments: &[&str]) -> Process {
        let worker = Process::spawn(self.command(&["work"]).args(arguments));
        worker.logged("worker started").await;
        worker
    }

    /// Enqueues a report that blocks its thread until [`release_report`](Self::release_report).
    pub(crate) fn enqueue_held_report(&self) -> String {
        assert!(Command::new("mkfifo").arg(self.path("orders.fifo")).status().unwrap().success());
        self.enqueue(&["build_sales_report", r#"{"orders":"orders.fifo"}"#])
    }

    pub(crate) fn release_report(&self) {
        self.write("orders.fifo", "product,quantity,price\nRope,2,3.50\n");
    }
}

pub(crate) fn words(line: &str) -> Vec<&str> {
    line.split_whitespace().collect()
}

/// Each line, with single spaces in place of the alignment.
pub(crate) fn rows(table: &str) -> Vec<String> {
    table.lines().map(|line| words(line).join(" ")).collect()
}

pub(crate) fn run(command: &mut Command) -> Ran {
    command.output().unwrap().into()
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

impl Ran {
    /// Checks that it succeeded quietly, and gives its result.
    #[track_caller]
    pub(crate) fn succeeded(self) -> String {
        assert_eq!((self.code, self.stderr.as_str()), (Some(0), ""));
        self.stdout
    }

    #[track_caller]
    pub(crate) fn refused_input(self, cause: &str) -> String {
        self.ended_with(2, cause)
    }

    #[track_caller]
    pub(crate) fn failed(self, cause: &str) -> String {
        self.ended_with(1, cause)
    }

    /// Checks that it printed nothing but one line of error that holds `cause`, and gives that line.
    #[track_caller]
    fn ended_with(self, code: i32, cause: &str) -> String {
        let Self { stdout, stderr, .. } = self;
        assert!(stderr.starts_with("error: ") && stderr.contains(cause), "wanted {cause:?} in {stderr:?}");
        assert_eq!((self.code, stderr.lines().count(), stdout.as_str()), (Some(code), 1, ""), "{stderr}");
        stderr
    }
}
