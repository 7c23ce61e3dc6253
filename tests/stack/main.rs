//! Tests of the deployed stack: the real `template.yaml` and the real `bootstrap`, on ministack.
//!
//! The first run installs ministack and cfn-lint under `target/`, and needs Python 3.11 or later.

#![allow(clippy::unwrap_used)]

mod account;
mod aliases;
mod cli;
mod daemons;
mod distribution;
mod examples;
#[path = "../support/fence.rs"]
mod fence;
mod fixture;
mod harness;
mod install;
mod limits;
mod locks;
mod permissions;
mod releases;
mod rules;
mod store;
mod template;
mod uploads;
mod versions;
