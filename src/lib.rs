//! Gated releases and host daemons for Amazon ECS.
//!
//! gatepost is used through its Lambda functions and its command. This library serves those
//! binaries and their tests, and offers no stable Rust interface.
//! `docs/how-it-works/architecture.md` is the map.

// The SDK's futures are nested deeply enough to pass the compiler's default.
#![recursion_limit = "256"]

mod api;
#[doc(hidden)]
pub mod app;
mod audit;
#[doc(hidden)]
pub mod aws;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod cluster;
#[doc(hidden)]
pub mod config;
mod context;
mod daemon;
mod deployment;
mod derived;
mod fleet;
mod grant;
mod handler;
mod inspect;
#[doc(hidden)]
pub mod model;
mod outbox;
mod output;
#[doc(hidden)]
pub mod ports;
mod release;
mod resource;
mod spec;
#[doc(hidden)]
pub mod telemetry;
mod waiters;
