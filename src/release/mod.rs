//! Releases: run steps under a lock, then update services. `docs/how-it-works/releases.md` has the
//! promises.
//!
//! A handler has a [`request`] accepted: that reads the account, has [`resolve`] turn the spec into
//! work, and stores a [`record`] in its [`queue`]s. From then on each [`reconcile()`] moves that
//! record as far as it can. It may die between any two calls, or race another.
//!
//! The rules are pure functions.
//!
//! | Rule | Where |
//! |---|---|
//! | What a step's task runs, and what each service is moved to | [`resolve`] |
//! | What is live, and what was before | [`timeline`] |
//! | What a rollback puts back | [`undo`] |
//! | Whether a step is skipped | `passes/skip.rs` |
//! | Whether a stopped task has passed its step | `plan/verdict.rs` |
//! | What happens next | [`plan`] |

mod confine;
mod passes;
mod plan;
mod queue;
mod read_account;
mod reconcile;
mod record;
mod report;
mod request;
mod resolve;
mod save;
mod spec;
mod store;
mod timeline;
mod undo;

pub use confine::Confinement;
pub use read_account::DaemonServices;
pub use reconcile::{News, overdue, reconcile};
pub use report::{list, list_services, logs::page as logs, report, status, status_now};
pub use request::accept::{Accepted, Caller, Request, accept, dry_run};
pub use request::control::{cancel, detach_custom_resource, find, resolve_step};
pub use request::freeze::{freeze, freezes, unfreeze};
pub use request::gate::{HookCall, HookStatus, gate};
pub use request::held_locks::held_locks;
pub use request::restart::{RestartRequest, dry_run_restart, restart};
pub use request::rollback::{RollbackRequest, Undone, dry_run_rollback, roll_back};
pub use request::stack::roll_back_stack;
pub use spec::{ReleaseSpec, RunSpec};
pub use store::baseline::{Baseline, baseline};
pub use store::{release_deploying, release_of_task};
