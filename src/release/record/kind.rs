//! The kinds of release, each with what only it has.

use serde::{Deserialize, Serialize};

use super::{Changes, Failure};
use crate::model::{Provenance, ReleaseId, Seconds, ServiceArn};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    Deploy(Box<Deploy>),
    Rollback(Rollback),
    /// `service` is the one whose code or launch settings it borrows.
    Run {
        service: Option<ServiceArn>,
        /// Each step's, as a plan shows it. Earlier formats did not keep them so.
        #[serde(default)]
        commands: Vec<Vec<String>>,
    },
    Restart,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Deploy {
    /// Digests of its spec and code. A request that has one of them joins it instead of queueing.
    pub fingerprints: Vec<String>,
    pub version: Option<String>,
    pub provenance: Option<Provenance>,
    pub lock_source: LockSource,
    pub policy: Policy,
    /// The service whose deployment hook asked for it.
    pub gated: Option<ServiceArn>,
    /// The service whose launch settings its steps borrow.
    pub launched_like: Option<ServiceArn>,
    pub retreat: Option<Retreat>,
    /// The names in its `SetEnvironment`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub variables: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum LockSource {
    #[default]
    Default,
    /// An earlier release of its services stated it.
    Remembered,
    Stated,
}

/// What its spec asks for besides the work.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[expect(clippy::struct_excessive_bools, reason = "each is a key of the spec")]
pub struct Policy {
    pub rerun: bool,
    pub forces: bool,
    /// Whether it has `Image`, `Images` or `Definitions`.
    pub brings_code: bool,
    pub supersedes: bool,
    pub ignores_freeze: bool,
    pub allows_older: bool,
    /// Whether a failed service or check rolls it back.
    pub rolls_back: bool,
    pub max_failed_tasks: Option<u32>,
    pub progress_timeout: Option<Seconds>,
}

impl Policy {
    const DEFAULT_PROGRESS_TIMEOUT: Seconds = Seconds(30 * 60);

    pub fn progress_timeout(self) -> Seconds {
        self.progress_timeout.unwrap_or(Self::DEFAULT_PROGRESS_TIMEOUT)
    }
}

/// A deploy that has failed, and is undoing its own changes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Retreat {
    /// The failure that set it off. It moves to the release's ending when that is set.
    pub cause: Option<Failure>,
    pub extent: Extent,
    /// What the release set out to change. It moves here once the way back is known, which takes
    /// its place in the work.
    pub abandoned: Option<Changes>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Extent {
    Everything,
    /// Only the families of the services that ECS has rolled back.
    FollowingEcs,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rollback {
    /// The first release that it undoes. With `To` there may be only other people's changes.
    pub of: Option<ReleaseId>,
    /// The releases that it has ended.
    pub superseded: Vec<ReleaseId>,
    /// Whether a CloudFormation stack asked for it, which it must not fail without need.
    pub is_for_stack: bool,
}
