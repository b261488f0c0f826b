//! The library against real servers, through its public API.

mod admin;
mod client;
mod delays;
mod failures;
mod fixture;
mod foreign;
mod gates;
mod handlers;
mod outages;
mod singletons;
mod slots;
mod startup;
mod stopping;
mod uniques;
