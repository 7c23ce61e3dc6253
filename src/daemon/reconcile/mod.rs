//! Bringing hosts and rollouts in line with their daemons. A reconcile may die between any two
//! calls, or race another.

mod act;
pub mod backlog;
mod hosts;
mod observe;
mod rollout;
mod start;

pub use hosts::{Fleets, HOSTS_A_READ, reconcile_hosts};
pub use rollout::reconcile_rollout;
