//! What the API says of daemons, fleets and clusters.

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{FreezeStatus, Open, ReleaseStatus};
use crate::model::{Author, DefinitionArn, HookResult, ReleaseId};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct DaemonStatus {
    pub name: String,
    pub state: Open<ResourceState>,
    /// The DAEMON service that starts its tasks, where gatepost does not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service: Option<String>,
    pub task_definition: DefinitionArn,
    /// By container, the images that take the place of those in `TaskDefinition`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub images: BTreeMap<String, String>,
    pub summary: String,
    /// Present while it is `ROLLING_OUT`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiting_for: Option<Open<RolloutWait>>,
    /// How many hosts should have it.
    pub desired: usize,
    pub ready: usize,
    pub up_to_date: usize,
    /// How many hosts cannot run it: ECS Managed Instances, and those of another platform.
    #[serde(default)]
    pub left_out: usize,
    /// The hosts where it has a problem. If there are many, only the oldest problems are listed.
    pub problems: Vec<HostProblem>,
    /// The last lines of the task that made its rollout fail.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub log_tail: Vec<String>,
    /// Effects of a deletion that you probably do not want.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub volumes: Vec<HostVolume>,
    /// Volumes that have outlived their tasks, and are for somebody to delete.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub kept_volumes: Vec<HostVolume>,
    /// Changes with each put that changes something, and with a deletion.
    pub generation: u64,
    /// Who made the latest put or deletion.
    #[serde(flatten)]
    pub author: Author,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub dry_run: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct FleetStatus {
    pub auto_scaling_group: String,
    pub state: Open<ResourceState>,
    pub summary: String,
    pub launch_timeout: String,
    pub on_launch_timeout: Open<HookResult>,
    pub drain_timeout: String,
    /// Effects of a deletion that you probably do not want.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// Changes with each put that changes something, and with a deletion.
    pub generation: u64,
    /// Who made the latest put or deletion.
    #[serde(flatten)]
    pub author: Author,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub dry_run: bool,
}

/// `APPLYING` and `FAILED` are only for fleets. `STEADY` and `DELETING` are for both, and the rest
/// only for daemons.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum ResourceState {
    RollingOut,
    Applying,
    Steady,
    Degraded,
    Halted,
    RolledBack,
    Failed,
    Deleting,
}

/// What a daemon's rollout waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum RolloutWait {
    /// No host has been found for it yet.
    FirstHost,
    /// A host on which to try its service's new revision.
    CanaryHost,
    /// The end of that trial.
    Canary,
    /// Its service is about to be updated.
    ServiceUpdate,
    /// Its hosts, to have the revision or to restart.
    Hosts,
}

/// For code that treats daemons and fleets alike.
#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum ResourceStatus {
    Daemon(DaemonStatus),
    Fleet(FleetStatus),
}

/// The status of what is being deleted, or `{}` if there was no such thing.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
pub enum Deleted<T> {
    Begun(T),
    Nothing(Nothing),
}

// It takes no field, so that a status that cannot be read is never mistaken for a finished
// deletion.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Nothing {}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct HostProblem {
    pub host: String,
    pub reason: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub since: Option<Timestamp>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct HostVolume {
    pub host: String,
    pub id: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct ClusterStatus {
    pub cluster: String,
    /// gatepost counts hosts only in a cluster that has a daemon or a fleet.
    pub hosts: usize,
    pub daemons: Vec<DaemonStatus>,
    pub fleets: Vec<FleetStatus>,
    pub unready_hosts: Vec<HostProblem>,
    pub drains: Vec<DrainStatus>,
    pub locks: Vec<HeldLock>,
    #[serde(default)]
    pub freezes: Vec<FreezeStatus>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct DrainStatus {
    pub host: String,
    pub state: Open<DrainState>,
    pub cause: Open<DrainCause>,
    #[schemars(with = "String")]
    pub since: Timestamp,
    #[schemars(with = "String")]
    pub deadline: Timestamp,
    pub waits_for: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum DrainState {
    StoppingApps,
    StoppingDaemons,
    TimedOut,
    Returning,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum DrainCause {
    Draining,
    Spot,
    ScaleIn,
    MakeRoom,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct HeldLock {
    pub lock: String,
    pub holder: ReleaseStatus,
    /// The releases that wait for it, in order.
    pub queue: Vec<ReleaseId>,
    /// Whether it stays held until somebody resolves a step of its holder.
    #[serde(default)]
    pub blocked: bool,
}

impl<T> Deleted<T> {
    pub fn status(self) -> Option<T> {
        match self {
            Self::Begun(status) => Some(status),
            Self::Nothing(_) => None,
        }
    }
}

impl ResourceStatus {
    pub fn name(&self) -> &str {
        match self {
            Self::Daemon(daemon) => &daemon.name,
            Self::Fleet(fleet) => &fleet.auto_scaling_group,
        }
    }

    pub fn state(&self) -> &Open<ResourceState> {
        match self {
            Self::Daemon(daemon) => &daemon.state,
            Self::Fleet(fleet) => &fleet.state,
        }
    }

    pub fn summary(&self) -> &str {
        match self {
            Self::Daemon(daemon) => &daemon.summary,
            Self::Fleet(fleet) => &fleet.summary,
        }
    }

    pub fn generation(&self) -> u64 {
        match self {
            Self::Daemon(daemon) => daemon.generation,
            Self::Fleet(fleet) => fleet.generation,
        }
    }

    pub fn author(&self) -> &Author {
        match self {
            Self::Daemon(daemon) => &daemon.author,
            Self::Fleet(fleet) => &fleet.author,
        }
    }

    pub fn daemon(&self) -> Option<&DaemonStatus> {
        match self {
            Self::Daemon(daemon) => Some(daemon),
            Self::Fleet(_) => None,
        }
    }

    pub fn warnings(&self) -> &[String] {
        match self {
            Self::Daemon(daemon) => &daemon.warnings,
            Self::Fleet(fleet) => &fleet.warnings,
        }
    }

    pub fn warn(&mut self, warning: String) {
        match self {
            Self::Daemon(daemon) => daemon.warnings.push(warning),
            Self::Fleet(fleet) => fleet.warnings.push(warning),
        }
    }

    /// Makes this the answer to a dry run, whose `summary` says what would happen.
    pub fn mark_dry_run(&mut self, summary: String) {
        match self {
            Self::Daemon(daemon) => (daemon.dry_run, daemon.summary) = (true, summary),
            Self::Fleet(fleet) => (fleet.dry_run, fleet.summary) = (true, summary),
        }
    }
}
