//! Daemons: one task on every host, for the host's whole life. `docs/how-it-works/daemons.md` has
//! the promises.
//!
//! A handler has a put checked and stored as a daemon's [`record`]. From then on the controller
//! [`reconcile`]s hosts and rollouts with it. The rules are pure functions, in [`plan`].

mod accept;
mod account;
mod census;
pub mod confine;
pub mod drift;
mod filter;
pub mod host_status;
mod image;
pub mod logs;
mod needs;
mod observations;
mod plan;
pub mod reconcile;
pub mod record;
mod restart;
mod revise;
mod service;
mod spec;
pub mod status;
pub mod storage;
mod volumes;

#[cfg(feature = "cli")]
pub use accept::MAX_DAEMONS;
pub use accept::{delete, dry_run, put};
pub use census::Census;
pub use filter::Filter;
pub use image::Sender;
#[cfg(feature = "cli")]
pub use needs::cycle_through;
pub use observations::Hints;
pub use restart::{Restart, restart};
pub use spec::DaemonSpec;
