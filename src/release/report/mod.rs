//! A release as its callers are told of it.

mod dry_run;
pub mod logs;
mod lookup;
mod status;
mod summary;

pub use lookup::{list, status_now};
pub use status::{dry_run_status, failure, report, state, states, status};
pub use summary::summary;
