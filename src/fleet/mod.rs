//! Fleets: Auto Scaling groups whose launches and terminations wait for their hosts' daemons.
//!
//! gatepost keeps two lifecycle [`hooks`] on the group. An instance that waits in one is a *hold*.
//! [`holds`] tells its host that it is leaving or is back, and [`let_go`] completes the hook once
//! the host is ready or drained. A [`spot`] warning drains a host too. The rules are pure
//! functions, in [`plan`].

mod accept;
pub mod holds;
pub mod hooks;
mod let_go;
mod locate;
mod plan;
mod record;
mod spec;
pub mod spot;
pub mod status;
pub mod storage;

pub use accept::{delete, dry_run, put};
pub use let_go::StoredFleets;
pub use record::{Fleet, Phase};
pub use spec::FleetSpec;
