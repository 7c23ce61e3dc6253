//! `gatepost install` and `gatepost uninstall`. `docs/getting-started/installing.md` is their
//! manual.
//!
//! They act on CloudFormation and S3 with the user's own credentials. [`standing`] and
//! [`parameters`] decide, and the other modules read and write.

mod account;
mod bucket;
mod change_set;
mod choices;
pub mod create_or_update;
mod dependents;
mod distribution;
mod grants;
mod parameters;
mod plan;
mod roles;
pub mod stack;
mod standing;
pub mod uninstall;
