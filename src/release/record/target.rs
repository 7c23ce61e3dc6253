//! A service of a release as it is stored: what it is to run, and how far its update has got.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{FailedTask, Progress, Wanted};
use crate::deployment::{Followed, Pace, Update};
use crate::model::{
    Code, ContainerDefinition, DefinitionArn, Deployment, DeploymentArn, Digests, Service,
    ServiceArn, Task, clip, has_digest,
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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub obstruction: Option<Obstruction>,
    pub progress: Option<Progress>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restart: Option<Restarted>,
}

/// A restart that has gone ahead of the release, while that ran its steps.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Restarted {
    /// The release has yet to learn what it did.
    Unread,
    /// It left the service on this revision, which may be a copy of the one that it found.
    On(DefinitionArn),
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
    /// When an earlier release sent an update that had no answer, and that no read has shown.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unseen: Option<Timestamp>,
    /// When the last deployment began, if its release has failed and left it under way.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub abandoned: Option<Timestamp>,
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

/// A deployment that shifts traffic, and that has kept the release from updating the service.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Obstruction {
    pub since: Timestamp,
    /// Set once ECS has been told to roll it back.
    pub stopped: Option<DeploymentArn>,
    pub pace: Pace,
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

impl Before {
    /// Whether a read of the service is from before what was known of it.
    pub fn is_newer_than(&self, service: &Service, now: Timestamp) -> bool {
        self.deployment.as_ref().is_some_and(|known| known.is_newer_than(service, now))
    }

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
    /// Whether `task`, which is of its service, is one that its deployment has taken the place of.
    pub fn has_replaced(&self, task: &Task) -> bool {
        let TargetState::Deployed(followed) = &self.state else { return false };
        task.definition != *self.definition()
            || (self.is_forced && task.started_by != followed.deployment)
    }

    pub fn new(arn: ServiceArn, wanted: Wanted, before: Before) -> Self {
        Self {
            arn,
            wanted,
            code: BTreeMap::new(),
            is_forced: false,
            before,
            state: TargetState::Untouched,
            update: Update::default(),
            obstruction: None,
            progress: None,
            restart: None,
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

    pub fn obstruct(&mut self, now: Timestamp) -> &mut Obstruction {
        self.obstruction.get_or_insert(Obstruction {
            since: now,
            stopped: None,
            pace: Pace::default(),
        })
    }

    /// Whether the release has had ECS roll an earlier deployment back.
    pub fn has_stopped_another(&self) -> bool {
        self.obstruction.as_ref().is_some_and(|it| it.stopped.is_some())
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
