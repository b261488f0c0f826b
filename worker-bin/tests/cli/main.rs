//! The real `windlass` binary, run as an operator runs it.

mod admin;
mod answers;
mod connections;
mod control;
mod cron;
mod embedded;
mod enqueue;
mod enqueue_file;
mod inspect;
mod lock;
mod rig;
mod settings;
mod usage;
mod work;
