//! All that a selftest reports on. `docs/how-it-works/testing.md` has the same assumptions, by the
//! same names.

use serde::Serialize;
use strum::{EnumMessage, EnumProperty};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::EnumString)]
pub enum Kind {
    /// Something that gatepost does, tried through the deployed stack.
    Feature,
    /// Something about AWS that gatepost relies on.
    Assumption,
    /// Something that AWS leaves open, and gatepost handles either way.
    Question,
}

/// A check that is never made has the reason as its message.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    strum::Display,
    strum::VariantArray,
    EnumMessage,
    EnumProperty,
)]
#[strum(serialize_all = "kebab-case")]
pub enum Check {
    #[strum(props(kind = "Feature"))]
    PassingStep,
    #[strum(props(kind = "Feature"))]
    FailingStep,
    #[strum(props(kind = "Feature"))]
    Lock,
    #[strum(props(kind = "Feature"))]
    Deployment,
    #[strum(props(kind = "Feature"))]
    Rollback,
    #[strum(props(kind = "Feature"))]
    Hook,
    #[strum(props(kind = "Feature"))]
    Daemon,

    ClientToken,
    SameRevision,
    UpdatedAt,
    StopCode,
    StableExitCode,
    HealthReason,
    #[strum(message = "it would have to push over an image's tag")]
    KeptDigests,
    SameDigest,
    TagAndDigest,
    SuccessfulDeployment,
    RuntimeId,
    StaleReads,
    #[strum(message = "only a call that is delayed by chance could show it")]
    LateCalls,
    PlacementWords,
    #[strum(message = "it would have to launch an instance in one of your groups")]
    Heartbeats,
    #[strum(message = "it would have to drain one of your hosts")]
    DrainingCounts,
    NegatedQuery,
    HostCount,
    #[strum(message = "it would have to drain one of your hosts")]
    DaemonServiceDrain,
    #[strum(message = "it would have to change the attributes of one of your hosts")]
    DaemonServiceAttribute,
    #[strum(message = "it would have to drain one of your hosts")]
    HostVersion,
    #[strum(message = "it would have to create a capacity provider")]
    ManagedInstances,
    #[strum(message = "it would have to wait for your cluster to scale in")]
    ManagedScaling,
    #[strum(
        message = "the features above make only some of the stack's calls, and pass none of your roles"
    )]
    Permissions,

    #[strum(props(kind = "Question"), message = "it would have to free room on one of your hosts")]
    ReplayedFailure,
    #[strum(props(kind = "Question"))]
    RollbackReuse,
    #[strum(props(kind = "Question"), message = "only the hook's own function sees it")]
    HookPayload,
    #[strum(props(kind = "Question"))]
    StoppedListed,
    #[strum(props(kind = "Question"))]
    StartConstraints,
    #[strum(props(kind = "Question"), message = "it would have to drain one of your hosts")]
    StartOnDraining,
    #[strum(props(kind = "Question"))]
    Digests,
    #[strum(props(kind = "Question"), message = "only the controller sees those events")]
    EventShapes,
    #[strum(props(kind = "Question"))]
    DaemonGroup,
    #[strum(props(kind = "Question"))]
    LoneParentheses,
    #[strum(props(kind = "Question"), message = "it would have to create a load balancer")]
    ExpressUpdate,
    #[strum(props(kind = "Question"))]
    IdleLogRouter,
    #[strum(props(kind = "Question"), message = "it would have to scale your cluster out")]
    GatedScaleOut,
}

impl Check {
    pub fn kind(self) -> Kind {
        self.get_str("kind").and_then(|it| it.parse().ok()).unwrap_or(Kind::Assumption)
    }

    pub fn why_never_made(self) -> Option<&'static str> {
        self.get_message()
    }
}
