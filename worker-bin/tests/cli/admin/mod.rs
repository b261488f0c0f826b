//! The HTTP API and the web UI. `ops-tests/browser` has the tests that need a browser.

mod api;
mod document;
mod guards;
mod mounted;
mod pages;
mod site;
