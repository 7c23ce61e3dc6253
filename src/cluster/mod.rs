//! A cluster as a whole: whatever involves both its daemons and its fleets.
//!
//! | File | Job |
//! |---|---|
//! | [`put`], [`id`] | Takes a request for a daemon or a fleet to the module for its kind |
//! | [`owned`] | Remembers what each custom resource has put |
//! | [`sweep`] | Each minute, finds the hosts and holds that need reconciling, since events get lost |
//! | [`review`] | Moves rollouts and deletions on, and answers those who wait for them |
//! | [`status`] | Answers `GetCluster` |
//! | [`gate`] | Finds the services that wait for `gatepost.ready`, and warns when nothing sets it |

mod canaries;
pub mod gate;
mod id;
pub mod owned;
mod put;
pub mod review;
pub mod status;
pub mod sweep;
mod sweep_record;
mod sweep_stages;
mod sweeper;

pub use canaries::Canaries;
pub use id::{Kind, ResourceId};
pub use put::{PutRequest, ResourceSpec};
