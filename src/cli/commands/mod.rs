//! The commands, and the code that they share for following a release or a rollout.

pub mod apply;
pub mod delete;
pub mod deploy;
pub mod exec;
mod flags;
pub mod follow_release;
mod follow_rollout;
pub mod freeze;
mod gates;
pub mod history;
pub mod hosts;
pub mod intervene;
mod live;
pub mod logs;
pub mod offline;
mod promote;
pub mod restart;
pub mod rollback;
pub mod run;
pub mod schema;
pub mod status;
mod submission;
