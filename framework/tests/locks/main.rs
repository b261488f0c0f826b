//! The lock against real servers. `make test-servers` runs all of this on each kind of server and set-up.

mod cancelling;
mod detached;
mod fixture;
mod holding;
mod lost_replies;
mod managed;
mod modes;
mod owners;
mod redlock;
mod replicas;
mod waiting;
mod watchdog;
