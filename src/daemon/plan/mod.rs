//! Deciding what a host and a rollout need. Pure: time and everything seen come in as data.

pub mod host;
pub mod rollout;
mod track;
