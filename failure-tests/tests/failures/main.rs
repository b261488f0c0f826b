//! What must still hold when processes, servers and connections fail. Each module is one kind of fault.

mod failover;
mod growth;
mod half_done_steps;
mod lua_limits;
mod mixed_versions;
mod outages;
mod ownership;
mod recovery;
mod rig;
mod shutdown;
mod stream_traps;
mod worker;
