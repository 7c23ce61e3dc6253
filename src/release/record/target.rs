//! A service of a release as it is stored: what it is to run, and how far its update has got.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{FailedTask, Progress, Sending, Wanted};
use crate::model::{
    Code, ContainerDefinition, DefinitionArn, Deployment, Digests, READ_AGE, Service, ServiceArn,
    clip, elapsed, has_digest,
};

/// A service that the release updates.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Target {
    pub arn: ServiceArn,
    pub wanted: Wanted,
    /// The containers that hold the release's code, as against sidecars that come along.
    pub code: BTreeMap<String, Binding>,
    /// Whether it is deployed even if it is on the revision already.
    pub is_forced: bool,
    pub before: Before,
    pub state: TargetState,
    pub update: Update,
    pub progress: Option<Progress>,
}

/// What decides the digest that a container runs.
/// <https://docs.aws.amazon.com/AmazonECS/latest/developerguide/deployment-type-ecs.html>
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Binding {
    /// The definition names the digest.
    Definition,
    /// It names a tag, which ECS looks up once for each deployment.
    Deployment,
    /// It has `versionConsistency: disabled`, so each task looks the tag up.
    Task,
}

/// The service as the release found it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Before {
    pub definition: DefinitionArn,
    /// The last revision whose deployment succeeded. That is `definition`, unless a deployment was
    /// under way or had failed, and then ECS may return to this one by itself.
    pub last_good: Option<DefinitionArn>,
    /// The last deployment to succeed, as ECS showed it at the time of the update.
    pub replaced: Option<Replaced>,
    /// The latest deployment that was known of. A read from before it shows nobody's move.
    pub deployment: Option<Followed>,
    pub if_moved: IfMoved,
}

/// What was there before a change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Replaced {
    pub definition: DefinitionArn,
    /// When it was put there or, for want of that, a time at which it was there.
    pub since: Timestamp,
    #[serde(default, skip_serializing_if = "Digests::is_empty")]
    pub digests: Digests,
}

/// What to do if somebody else moves the service before the release updates it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum IfMoved {
    /// The request says what the service is to run, whatever it runs now.
    Replace,
    /// The wanted revision was made from the service's, and would undo their change.
    Fail,
    /// Nobody asked for this rollback, so their change stands.
    Spare,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Update {
    /// The last UpdateService that was recorded, unless it was refused for good.
    pub last: Option<Sending>,
    /// Whether that has had no answer, and so may yet arrive.
    pub unanswered: bool,
    /// One was given up too soon for reads to prove that it never arrived.
    pub in_doubt: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TargetState {
    Untouched,
    /// The update is recorded. `before` has the ids of the deployments that it did not make.
    Updating {
        before: Vec<String>,
    },
    Deploying(Followed),
    Deployed(Followed),
    /// A rollback found it on somebody else's revision.
    Spared,
    Failed {
        setback: Setback,
        reason: String,
        deployment: Option<Followed>,
    },
}

/// Why a service was not deployed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Setback {
    Failed,
    Denied,
    /// ECS rolled it back.
    Reverted,
    /// Somebody else moved it.
    Moved,
    /// Its tasks run other code than was wanted.
    WrongDigest,
}

/// The deployment whose outcome is the service's outcome in this release.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Followed {
    pub deployment: String,
    /// By ECS's clock, as is `updated_at`.
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub since: Timestamp,
    /// Whether this release's update made it.
    pub ours: bool,
}

impl Before {
    pub fn note_replaced(&mut self, completed: Option<&Deployment>) {
        if let Some(Deployment { definition, created_at, .. }) = completed {
            let (definition, since) = (definition.clone(), *created_at);
            self.replaced = Some(Replaced { definition, since, digests: Digests::new() });
        }
    }
}

impl Binding {
    /// For `container`, once its definition names `image` for it.
    pub fn of(container: &ContainerDefinition, image: &str) -> Self {
        if has_digest(image) {
            Self::Definition
        } else if container.keeps_its_version {
            Self::Deployment
        } else {
            Self::Task
        }
    }
}

impl Followed {
    pub fn new(deployment: &Deployment, ours: bool, now: Timestamp) -> Self {
        Self {
            deployment: deployment.id.clone(),
            created_at: deployment.created_at,
            updated_at: deployment.updated_at,
            since: now,
            ours,
        }
    }

    /// Whether a read of `service` is from before this deployment was seen.
    pub fn is_newer_than(&self, service: &Service, now: Timestamp) -> bool {
        service.predates(&self.deployment, self.updated_at) && elapsed(self.since, now) < READ_AGE
    }
}

impl Setback {
    pub fn code(self) -> Code {
        match self {
            Self::Failed | Self::Reverted => Code::DeploymentFailed,
            Self::Denied => Code::AccessDenied,
            Self::Moved | Self::WrongDigest => Code::Conflict,
        }
    }
}

impl Target {
    pub fn new(arn: ServiceArn, wanted: Wanted, before: Before) -> Self {
        Self {
            arn,
            wanted,
            code: BTreeMap::new(),
            is_forced: false,
            before,
            state: TargetState::Untouched,
            update: Update::default(),
            progress: None,
        }
    }

    pub fn definition(&self) -> &DefinitionArn {
        self.wanted.definition.arn()
    }

    /// Whether the release leaves the service on the revision that it has.
    pub fn keeps_revision(&self) -> bool {
        self.wanted.definition.is(&self.before.definition)
    }

    /// Whether a service on `definition` has been moved there by somebody else.
    pub fn is_foreign(&self, definition: &DefinitionArn) -> bool {
        *definition != self.before.definition
            && Some(definition) != self.before.last_good.as_ref()
            && !self.wanted.definition.is(definition)
    }

    pub fn deployment(&self) -> Option<&Followed> {
        match &self.state {
            TargetState::Deploying(followed) | TargetState::Deployed(followed) => Some(followed),
            TargetState::Failed { deployment, .. } => deployment.as_ref(),
            TargetState::Untouched | TargetState::Updating { .. } | TargetState::Spared => None,
        }
    }

    /// `reason` follows the service's name.
    pub fn fail(&mut self, setback: Setback, reason: &str) {
        let deployment = self.deployment().cloned();
        self.state = TargetState::Failed { setback, reason: clip(reason, 1000), deployment };
    }

    pub fn setback(&self) -> Option<Setback> {
        if let TargetState::Failed { setback, .. } = self.state { Some(setback) } else { None }
    }

    pub fn is_deployed(&self) -> bool {
        matches!(self.state, TargetState::Deployed(_))
    }

    pub fn has_failed(&self) -> bool {
        self.setback().is_some()
    }

    /// The task that explains why its deployment failed.
    pub fn failed_task(&self) -> Option<&FailedTask> {
        let progress = self.progress.as_ref().filter(|progress| progress.failed_at.is_some())?;
        progress.problem.as_ref()?.task.as_ref()
    }

    /// Whether an update of the release's has, or may have, reached the service.
    pub fn is_touched(&self) -> bool {
        self.update.in_doubt
            || match &self.state {
                TargetState::Untouched | TargetState::Spared => false,
                TargetState::Failed { .. } => self.update.last.is_some(),
                TargetState::Updating { .. }
                | TargetState::Deploying(_)
                | TargetState::Deployed(_) => true,
            }
    }
}
