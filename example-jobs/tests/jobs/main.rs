//! The example jobs, run by a real worker on a real server.

mod mail;
mod report;
mod rig;
mod smtp_mock;
mod webhook;
