//! The library against real servers, through its public API. `make test-servers` runs all of this on each kind
//! of server, and in each set-up.

mod acl;
mod admin;
mod backlog;
mod bulk_repair;
mod cancelling;
mod census;
mod client;
mod delays;
mod denials;
mod failures;
mod fixture;
mod foreign;
mod gates;
mod handlers;
mod maxmemory;
mod newer_format;
mod outages;
mod overrides;
mod pausing;
mod priorities;
mod rates;
mod redaction;
mod repeated_calls;
mod schedules;
mod schedules_at_run_time;
mod singletons;
mod slots;
mod startup;
mod stopping;
mod uniques;
mod upkeep_only;
mod why;
