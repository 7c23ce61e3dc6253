//! Deciding what a host and a rollout need. Pure: time and everything seen come in as data.

mod drain;
pub mod host;
pub mod rollout;
mod track;
