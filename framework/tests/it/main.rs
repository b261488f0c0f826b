//! The library against real servers, through its public API.

mod admin;
mod backlog;
mod bulk_repair;
mod cancelling;
mod client;
mod delays;
mod failures;
mod fixture;
mod foreign;
mod gates;
mod handlers;
mod outages;
mod overrides;
mod pausing;
mod priorities;
mod rates;
mod repeated_calls;
mod schedules;
mod schedules_at_run_time;
mod singletons;
mod slots;
mod startup;
mod stopping;
mod uniques;
mod upkeep_only;
