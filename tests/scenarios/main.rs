//! Stories, told to the real handlers and SDK clients over the simulator, on a virtual clock.
//!
//! What happened is judged by the simulator's own record, never by gatepost's account of it.

#![allow(clippy::unwrap_used)]

mod callers;
mod daemons;
mod events;
mod formats;
mod grants;
mod incidents;
mod inputs;
mod metrics;
mod opinions;
mod options;
mod releases;
mod samples;
mod secrets;
#[path = "../support/mod.rs"]
mod support;
#[path = "../tools/mod.rs"]
mod tools;
mod world;
