//! Sending UpdateService safely, and judging the deployment that it makes. Releases and daemons both
//! stand on this. Pure.
//!
//! UpdateService has no token, and a read of a service may be minutes old. So an [`Update`] is
//! recorded before it is sent, and the dates that ECS puts on deployments tell an old read from a
//! new one.

mod judge;
mod pace;
mod update;

pub use judge::{Aim, Followed, Standing};
pub use pace::Pace;
pub use update::{Trace, Update};
