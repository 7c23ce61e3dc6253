//! What ECS says of a container instance.

use serde::{Deserialize, Serialize};

use super::{HostArn, InstanceId};

/// Set to `true` on a host whose required daemons are ready.
pub const READY_ATTRIBUTE: &str = "gatepost.ready";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Host {
    pub arn: HostArn,
    pub instance_id: Option<InstanceId>,
    pub status: HostStatus,
    pub agent_connected: bool,
    /// Whether it has [`READY_ATTRIBUTE`].
    pub marked_ready: bool,
    /// How many tasks are running or on their way up. Events do not tell.
    pub tasks: Option<usize>,
    /// Counts up with each change, in events and reads alike.
    pub version: i64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum HostStatus {
    #[default]
    Joining,
    Active,
    Draining,
    Gone,
}

impl HostStatus {
    pub fn of(status: &str) -> Self {
        match status {
            "ACTIVE" => Self::Active,
            "DRAINING" => Self::Draining,
            "DEREGISTERING" | "INACTIVE" | "REGISTRATION_FAILED" => Self::Gone,
            _ => Self::Joining,
        }
    }
}
