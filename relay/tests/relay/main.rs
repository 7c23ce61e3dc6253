//! The relay, run as a real process with real children. Needs `sh` and Python 3.

#![cfg(target_os = "linux")]
#![allow(clippy::unwrap_used, reason = "the helpers are test code too")]

mod command_line;
mod install;
mod orphans;
mod process;
mod program;
mod signals;
