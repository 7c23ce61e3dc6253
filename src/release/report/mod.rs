//! A release as its callers are told of it.

mod dry_run;
mod live;
pub mod logs;
mod lookup;
mod status;
mod summary;

pub use live::list_services;
pub use lookup::{list, status_now};
pub use status::{dry_run_status, failure, report, state, states, status};
pub use summary::summary;
