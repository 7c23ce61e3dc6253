//! Deciding what a host and a rollout need. Pure: the time and all that was read come in as data.
//!
//! | For one host | For a daemon across its hosts |
//! |---|---|
//! | [`host`]: its tasks | [`rollout`]: whose turn it is, and the verdict |
//! | [`canary`]: a task in the place of a service's | [`service`], [`trial`], [`deployment`]: the same for a service |
//! | [`room`]: whether the daemon fits, and `MakeRoom` | [`limits`]: which hosts may drain or be unready |
//! | [`drain`], [`ready`]: its way out, and its attribute | |

mod canary;
pub mod conflict;
mod deployment;
mod drain;
mod ending;
pub mod host;
mod limits;
mod ready;
pub mod rollout;
mod room;
pub mod service;
#[cfg(test)]
mod tests;
mod track;
mod trial;
