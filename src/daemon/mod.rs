//! Daemons: one task on every host, for the host's whole life. `docs/daemons.md` has the promises.
//!
//! Four kinds of pass share the work, and each may die between any two calls or race another:
//!
//! | Pass | Looks at | Decides |
//! |---|---|---|
//! | [`hosts`] | some hosts and their tasks | starts, stops, drains and the ready attribute |
//! | [`holds`] | instances that a lifecycle hook holds | which hosts are leaving or back, and deadlines |
//! | [`review`] | the table | a rollout's next hosts and its end, a fleet's hooks, and answers |
//! | [`sweep`] | the whole cluster, in slices | what needs a pass, since events get lost |

mod accept;
mod act;
pub mod backlog;
mod drain;
mod fleet;
pub mod holds;
pub mod hosts;
mod ledger;
mod locate;
mod observe;
mod overview;
mod plan;
mod record;
pub mod review;
mod revision;
mod seen;
mod slot;
mod spec;
pub mod spot;
mod status;
mod subject;
mod survey;
pub mod sweep;
mod tenure;

#[cfg(feature = "cli")]
pub use fleet::FleetSpec;
pub use overview::overview;
pub use record::daemon_of_task;
pub use seen::Hints;
#[cfg(feature = "cli")]
pub use spec::DaemonSpec;
pub use subject::{Kind, Request, Standing, Subject, Wanted, let_go};
pub use tenure::Deletion;
