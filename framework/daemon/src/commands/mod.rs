//! The commands. Each has a module with its arguments and its `run`.

mod cron;
mod doctor;
mod enqueue;
mod handlers;
mod jobs;
mod limits;
mod lock;
mod queues;
mod stats;
mod work;
mod workers;

use std::process::ExitCode;

pub(crate) use self::work::Application;
use crate::context::Context;
use crate::logging::{self, LogFormat};
use crate::settings::{self, Scope};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Run jobs until SIGTERM or SIGINT
    #[command(args = settings::flags(Scope::Worker))]
    Work,
    /// Do the upkeep of every queue and keep the schedules, but run no jobs
    #[command(args = settings::flags(Scope::Worker).filter(work::applies_to_serve))]
    Serve,
    /// Enqueue a job, or one for each line of a file, and print the ids
    Enqueue(enqueue::Enqueue),
    /// Count the jobs of every queue
    Stats(stats::Stats),
    /// List the live processes
    Workers,
    /// Check Redis, the queues and their keys, and say how to mend what is wrong
    Doctor,
    /// List, show, explain, retry, cancel or delete jobs
    #[command(subcommand)]
    Jobs(jobs::Jobs),
    /// Pause, resume or remove a queue
    #[command(subcommand)]
    Queues(queues::Queues),
    /// Change a handler's concurrency or rate without a deploy
    #[command(subcommand)]
    Limits(limits::Limits),
    /// Run a command under a lock, or show a lock
    #[command(subcommand)]
    Lock(lock::Lock),
    /// List, preview or trigger schedules
    #[command(subcommand)]
    Cron(cron::Cron),
    /// List the handlers that are linked into this program
    Handlers,
}

impl Command {
    pub(crate) async fn run(self, mut context: Context, application: Application) -> ExitCode {
        // A brief command says all that it has to say in its result, or in one line of error.
        let is_service = matches!(self, Self::Work | Self::Serve);
        let format = context.settings.log_format;
        if let Some(filter) = context.settings.log.as_deref().or(is_service.then_some("info")) {
            logging::start(format, filter);
        }
        let mut own_exit_code = ExitCode::SUCCESS;
        let outcome = match self {
            Self::Work => work::run(&context, application).await,
            Self::Serve => work::serve(&context, application).await,
            Self::Enqueue(enqueue) => enqueue.run(&mut context).await,
            Self::Stats(stats) => stats.run(&mut context).await,
            Self::Workers => workers::run(&mut context).await,
            Self::Doctor => doctor::run(&mut context).await.map(|code| own_exit_code = code),
            Self::Jobs(jobs) => jobs.run(&mut context).await,
            Self::Queues(queues) => queues.run(&mut context).await,
            Self::Limits(limits) => limits.run(&mut context).await,
            Self::Lock(lock) => lock.run(&mut context).await.map(|code| own_exit_code = code),
            Self::Cron(cron) => cron.run(&mut context).await,
            Self::Handlers => handlers::run(&mut context),
        };
        let exit_code = match outcome {
            Ok(()) => own_exit_code,
            Err(failure) if format == LogFormat::Json && tracing::enabled!(tracing::Level::ERROR) => {
                tracing::error!("{failure}");
                failure.exit_code().into()
            }
            Err(failure) => failure.report(),
        };
        context.cleanup()();
        exit_code
    }
}
