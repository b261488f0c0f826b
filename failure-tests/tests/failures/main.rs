//! What must still hold when processes, servers and connections fail. Each module is one kind of fault.

mod cron_and_clocks;
mod exclusion;
mod failover;
mod fenced_store;
mod growth;
mod half_done_steps;
mod lua_limits;
mod mixed_versions;
mod orphaned_keys;
mod outages;
mod ownership;
mod rates;
mod recovery;
mod rig;
mod shutdown;
mod signals;
mod starvation;
mod stream_traps;
mod systemd;
mod worker;
