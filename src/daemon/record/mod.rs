//! What the table holds of a cluster: its daemons, its hosts, and the instances that hooks hold.

mod daemon;
mod drain;
mod hold;
mod host;
mod revision;
mod slot;

pub use daemon::{Backing, Daemon, Filter, Phase, STARTED_BY_PREFIX, daemon_of_task};
pub use drain::{Cause, DEFAULT_DRAIN_TIMEOUT, Drain, Notice, Stage};
pub use hold::Hold;
pub use host::HostRecord;
pub use revision::Revision;
pub use slot::{Occupant, Problem, Slot, SlotState, Stop};
