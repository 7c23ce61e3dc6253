//! Deciding what a host and a rollout need. Pure: the time and all that was read come in as data.

mod drain;
mod ending;

pub mod host;
pub mod rollout;
#[cfg(test)]
mod tests;
mod track;
