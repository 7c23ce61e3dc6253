//! Daemons and hosts as they are stored.

mod backing;
mod daemon;
mod drain;
mod group;
mod host;
mod problem;
mod restart;
mod revision;
mod room;
mod slot;
mod stop_time;
mod switch;

pub use backing::{Backing, Deployed, Expected, ServiceChange, ServiceStage};
pub use daemon::{Announced, Daemon, Failure, Phase, Unready};
pub use drain::{Cause, DEFAULT_DRAIN_TIMEOUT, Drain, Notice, Stage};
pub use group::{Grouping, STARTED_BY_PREFIX, daemon_of_task};
pub use host::HostRecord;
pub use restart::{RestartRequests, Scope};
pub use revision::Revision;
pub use room::{RoomDrain, Shortage};
pub use slot::{Occupant, PastTask, Problem, Slot, SlotState, Stop};
pub use switch::Switch;

/// For a field that is not stored while it has its default, since most hosts never leave that.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
