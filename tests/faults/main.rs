//! Random workloads on the real handlers, with everything going wrong that can.
//!
//! `frame` knows no workload: it runs the stack, injects the faults and goes through the seeds.
//! Each other module is a workload with its checks. `docs/how-it-works/testing.md` has the
//! commands.

#![allow(clippy::unwrap_used)]

mod clusters;
mod daemons;
mod frame;
mod migrations;
mod releases;
#[allow(dead_code, reason = "the scenarios use the rest")]
#[path = "../support/mod.rs"]
mod support;
mod weeks;
