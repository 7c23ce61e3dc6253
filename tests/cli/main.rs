//! The real `gatepost` binary, against its sandbox.

#![allow(clippy::unwrap_used)]

mod application;
mod application_file;
mod cases;
mod ci_systems;
mod connection;
mod credentials;
mod daemons;
mod day;
mod definition_files;
mod doctor;
mod exec;
#[path = "../support/fence.rs"]
mod fence;
mod file_forms;
mod files;
mod flags_and_files;
mod grants;
mod harness;
mod help;
mod hosts;
mod incidents;
mod install;
mod manual;
mod network;
mod output;
mod parallel;
mod placeholders;
mod policies;
mod promote;
mod refusals;
mod registries;
mod releases;
mod replays;
mod runners;
mod scaling;
mod schedules;
mod schema;
mod selftest;
mod shapes;
mod terminal;
#[path = "../tools/mod.rs"]
mod tools;
mod versions;
mod what_runs;
