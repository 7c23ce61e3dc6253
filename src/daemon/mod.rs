//! Daemons: one task on every host. `docs/daemons.md` has the promises.
//!
//! Three kinds of pass share the work, and each may die between any two calls or race another:
//!
//! | Pass | Looks at | Decides |
//! |---|---|---|
//! | [`hosts`] | some hosts and their tasks | starts, stops and the ready attribute |
//! | [`review`] | the table alone | which hosts a rollout may take next, and how it ended |
//! | [`sweep`] | the whole cluster, in slices | which hosts need a pass, since events get lost |

mod accept;
pub mod hosts;
mod ledger;
mod observe;
mod plan;
mod record;
pub mod review;
mod slot;
mod spec;
mod status;
pub mod sweep;

pub use accept::{Request, delete, dry_run, put};
pub use observe::Hints;
pub use record::daemon_of_task;
pub use status::status;
