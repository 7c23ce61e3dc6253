//! The API's requests and answers. The `api` function, the command and the JSON Schema all use
//! these types, and `docs/reference/api.md` is their manual.
//!
//! The command may be older or newer than the stack that it calls. So an answer ignores fields that
//! it does not know, a field that is added must have a default, and a state is [`Open`].

// The functions are built without the command, which alone sends requests and reads answers.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

mod audit;
mod cluster;
mod cluster_requests;
mod freeze;
mod grant;
mod hosts;
mod inspected;
mod live;
mod logs;
mod open;
mod order;
mod refusal;
mod release;
mod requests;
mod version;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use audit::{AuditEntry, AuditList, Audited, ListAudit};
pub use cluster::{
    ClusterStatus, DaemonStatus, Deleted, DrainCause, DrainState, DrainStatus, FleetStatus,
    HeldLock, HostProblem, HostVolume, Nothing, ResourceState, ResourceStatus, RolloutWait,
};
pub use cluster_requests::{
    DeleteDaemon, DeleteFleet, GetCluster, GetDaemon, ListHosts, PutDaemon, PutFleet, RestartDaemon,
};
pub use freeze::{FreezeAnswer, FreezeStatus};
pub use grant::{DeleteGrant, GrantChange, GrantList, GrantStatus, ListGrants, PutGrant};
pub use hosts::{HostDaemon, HostDaemonState, HostList, HostState, HostSummary};
pub use inspected::{ImagesToInspect, read_inspected};
pub use live::{ListServices, LiveFamily, LiveService, LiveState, Released, ServiceList};
pub use logs::{GetLogs, LineOrigin, LogPage};
pub use open::Open;
pub use order::Order;
pub use refusal::{Refusal, RefusalOptions};
pub use release::{
    Change, Clause, DryRunStatus, ErrorStatus, FamilyStatus, Override, ReleaseKind, ReleaseList,
    ReleaseState, ReleaseStatus, ServiceState, ServiceStatus, StepInputs, StepState, StepStatus,
    VolumeStatus, Wait,
};
pub use requests::{
    CancelRelease, DryRunRelease, DryRunRestart, DryRunRollback, DryRunRun, Freeze, GetRelease,
    ListReleases, LockChoice, Options, Release, Resolution, ResolveStep, Restart, Rollback, Run,
    Unfreeze, WithSpec, payload,
};
pub use version::{GetVersion, StackVersion, VERSION};

/// The value of a request's `Action` key.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::EnumString,
    strum::VariantArray,
    strum::VariantNames,
)]
pub enum Action {
    Release,
    GetRelease,
    GetLogs,
    CancelRelease,
    ListReleases,
    ResolveStep,
    Rollback,
    Run,
    Restart,
    ListServices,
    Freeze,
    Unfreeze,
    PutDaemon,
    GetDaemon,
    DeleteDaemon,
    PutFleet,
    DeleteFleet,
    GetCluster,
    ListHosts,
    RestartDaemon,
    PutGrant,
    DeleteGrant,
    ListGrants,
    ListAudit,
    GetVersion,
}

/// The keys of a request, apart from `Action`.
pub trait Request: Serialize {
    const ACTION: Action;
    type Answer: Serialize + DeserializeOwned + JsonSchema;
}

/// Each line has a request's type, its action, and its answer.
macro_rules! declare {
    ($($request:ty: $action:ident -> $answer:ty;)*) => {$(
        impl Request for $request {
            const ACTION: Action = Action::$action;
            type Answer = $answer;
        }
    )*};
}
use declare;
