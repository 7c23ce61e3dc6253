//! What ECS says of a service and its deployments.

use jiff::Timestamp;

use super::{ClusterArn, DefinitionArn, Placement, ServiceArn, Tags};

/// An ACTIVE service.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Service {
    pub arn: ServiceArn,
    /// Absent under an external controller.
    pub definition: Option<DefinitionArn>,
    /// `ECS`, `CODE_DEPLOY` or `EXTERNAL`.
    pub controller: String,
    pub is_daemon: bool,
    /// Its `memberOf` expressions.
    pub constraints: Vec<String>,
    /// The message of its latest event.
    pub news: Option<String>,
    pub placement: Placement,
    /// Those of its own tags that it passes on to its tasks.
    pub task_tags: Tags,
    pub has_circuit_breaker: bool,
    pub uses_service_connect: bool,
    pub deployments: Vec<Deployment>,
}

impl Service {
    /// The deployment that ECS is working towards.
    pub fn primary(&self) -> Option<&Deployment> {
        self.deployments.iter().find(|deployment| deployment.primary)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Deployment {
    /// Like `ecs-svc/123`. Its tasks have this as `startedBy`.
    pub id: String,
    pub primary: bool,
    pub definition: DefinitionArn,
    pub rollout: RolloutState,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RolloutState {
    InProgress,
    Completed,
    Failed(String),
}

/// A deployment that succeeded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PastDeployment {
    pub definition: DefinitionArn,
    /// Empty if ECS did not record them.
    pub images: Vec<String>,
}

/// What a deployment is to put in place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ServiceRevision {
    pub cluster: ClusterArn,
    pub definition: DefinitionArn,
    pub placement: Placement,
}

/// A deployment that called our lifecycle hook.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gate {
    Waiting,
    RollingBack,
    /// Finished, stopped or replaced.
    Over,
}
