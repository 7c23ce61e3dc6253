//! What ECS says of a service and its deployments.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::{
    ClusterArn, DefinitionArn, DeploymentArn, Digests, Placement, Secret, ServiceArn, Strategy,
    Tags,
};

/// An ACTIVE service.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(clippy::struct_excessive_bools, reason = "independent facts about a service")]
pub struct Service {
    pub arn: ServiceArn,
    /// Absent under an external controller.
    pub definition: Option<DefinitionArn>,
    /// `ECS`, `CODE_DEPLOY` or `EXTERNAL`.
    pub controller: String,
    pub is_daemon: bool,
    pub desired: u32,
    pub running: u32,
    /// Whether ECS manages it, as an Express Mode service.
    pub is_express: bool,
    /// Its `memberOf` expressions.
    pub constraints: Vec<String>,
    /// The message of its latest event.
    pub news: Option<String>,
    /// Its latest event that tells of a task which could not be placed or launched.
    pub obstacle: Option<ServiceEvent>,
    pub placement: Placement,
    /// Those of its own tags that it passes on to its tasks.
    pub task_tags: Tags,
    pub strategy: Strategy,
    pub routes: Vec<Route>,
    pub uses_service_connect: bool,
    /// Whether its new tasks get the agent for ECS Exec.
    pub has_exec: bool,
    /// The Lambda functions that its lifecycle hooks call.
    pub hook_functions: Vec<HookFunction>,
    /// ECS's record of the deployment that is under way, which has the stage.
    pub current_deployment: Option<DeploymentArn>,
    pub deployments: Vec<Deployment>,
    /// The ARNs of the service revisions that those have.
    pub revisions: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HookFunction {
    pub name: String,
    /// The stages of a deployment at which ECS calls it, such as `PRE_SCALE_UP`.
    pub stages: Vec<String>,
    /// Its `hookDetails`, as JSON text.
    pub details: Secret,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ServiceEvent {
    pub at: Timestamp,
    pub message: String,
}

impl Service {
    /// Those of its lifecycle hooks that call the gatepost of this stack.
    pub fn hooks_of(&self, stack: &str) -> impl Iterator<Item = &HookFunction> {
        self.hook_functions.iter().filter(move |it| it.name.strip_suffix("-hook") == Some(stack))
    }

    /// The deployment that ECS is working towards.
    pub fn primary(&self) -> Option<&Deployment> {
        self.deployments.iter().find(|deployment| deployment.primary)
    }

    /// Whether this read is from before the `deployment` that ECS dated `updated_at`. Such a read
    /// looks just like a finished rollback, but for its dates.
    pub fn predates(&self, deployment: &str, updated_at: Timestamp) -> bool {
        let listed = self.deployments.iter().any(|it| it.id == deployment);
        let newest = self.deployments.iter().map(|it| it.updated_at).max();
        newest < Some(updated_at) || (newest == Some(updated_at) && !listed)
    }

    /// The latest deployment that it lists as completed, of those that began before `later`.
    pub fn last_completed(&self, later: Option<&Deployment>) -> Option<&Deployment> {
        let is_earlier = |it: &&Deployment| {
            later.is_none_or(|later| it.id != later.id && it.created_at <= later.created_at)
        };
        let completed = self.deployments.iter().filter(|it| it.rollout == RolloutState::Completed);
        completed.filter(is_earlier).max_by_key(|it| (it.primary, it.updated_at))
    }

    /// The revision that it is on or, during a deployment, that most of its tasks are on.
    pub fn running_definition(&self) -> Option<&DefinitionArn> {
        let rank = |it: &&Deployment| {
            (it.primary && it.rollout == RolloutState::Completed, it.running, it.primary)
        };
        self.deployments
            .iter()
            .max_by_key(rank)
            .map(|it| &it.definition)
            .or(self.definition.as_ref())
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Deployment {
    /// Like `ecs-svc/123`. Its tasks have this as `startedBy`.
    pub id: String,
    pub primary: bool,
    pub definition: DefinitionArn,
    pub rollout: RolloutState,
    pub desired: u32,
    pub running: u32,
    /// ECS counts only failures in a row, and sets this back to 0 once a task runs.
    pub failed_tasks: u32,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RolloutState {
    InProgress,
    Completed,
    Failed(String),
}

/// A deployment in ECS's history of a service.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PastDeployment {
    pub definition: DefinitionArn,
    /// By container. Empty if ECS did not record them.
    pub images: BTreeMap<String, String>,
    /// For an image that suits several processors, these may not be the ones that tasks report.
    pub digests: Digests,
    pub created_at: Timestamp,
}

/// What a deployment is to put in place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ServiceRevision {
    pub cluster: ClusterArn,
    pub definition: DefinitionArn,
    /// The processor that Express Mode has chosen in place of the definition's, such as `ARM64`.
    pub processor: Option<String>,
    pub placement: Placement,
}

/// Something that sends traffic to a service's tasks, and what their definition must have for it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Route {
    LoadBalancer { container: String, port: Option<i32> },
    Registry { container: String, port: Option<i32> },
    ServiceConnect { port_name: String },
}
