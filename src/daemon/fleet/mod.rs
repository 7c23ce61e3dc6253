//! Fleets: Auto Scaling groups whose launches and terminations wait for gatepost.

mod accept;
mod record;
mod spec;

pub use accept::{delete, foresee, put};
pub use record::{Fleet, Phase};
pub use spec::FleetSpec;
