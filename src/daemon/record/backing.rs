//! The DAEMON service behind a daemon, and gatepost's changes to it.

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize};
use std::collections::BTreeSet;

use super::{Revision, is_default};
use crate::deployment::{Followed, Update};
use crate::model::{DefinitionArn, READ_LAG, RolloutState, Sending, Service, ServiceArn, elapsed};

/// The DAEMON service that starts a daemon's tasks.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Backing {
    pub arn: ServiceArn,
    /// What ECS last said of why it does not start some.
    pub obstacle: Option<String>,
    /// The wanted revision as gatepost itself starts it on a canary host. Only a spec that has a
    /// `TaskDefinition` too has one.
    #[serde(default)]
    pub canary: Option<Revision>,
    #[serde(default)]
    pub stage: ServiceStage,
    /// The ids of the hosts on which no canary could be tried in this rollout, because the
    /// service's task stayed or the host was out of reach.
    #[serde(default)]
    pub passed_over: BTreeSet<String>,
    /// The latest change that gatepost has decided on.
    #[serde(default)]
    pub update: Option<ServiceChange>,
    #[serde(default, deserialize_with = "stored_calls")]
    pub call: Update,
    /// A rollout that began before version 0.3 has none, and is not checked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expected: Option<Expected>,
    /// Whether the rollout ended because somebody else had moved the service.
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_conflict: bool,
}

/// Where the service may be found during a rollout, unless somebody else has moved it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Expected {
    pub definitions: BTreeSet<DefinitionArn>,
    /// The service's last change before the put, by ECS's clock. An older read is stale.
    pub since: Option<Timestamp>,
}

impl From<&Service> for Expected {
    fn from(service: &Service) -> Self {
        // ECS may yet roll back a deployment that has not completed.
        let may_go_back = (service.strategy.has_circuit_breaker || service.strategy.has_stages)
            && service.primary().is_some_and(|it| it.rollout != RolloutState::Completed);
        let others = service.deployments.iter().filter(|_| may_go_back).map(|it| &it.definition);
        let definitions = service.definition.iter().chain(others).cloned().collect();
        Self { definitions, since: last_change(service) }
    }
}

impl Expected {
    pub fn is_contradicted_by(&self, service: &Service) -> bool {
        last_change(service) >= self.since
            && service.definition.as_ref().is_some_and(|it| !self.definitions.contains(it))
    }
}

fn last_change(service: &Service) -> Option<Timestamp> {
    service.deployments.iter().map(|deployment| deployment.updated_at).max()
}

/// How far the rollout of a service has got.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum ServiceStage {
    /// The service is left as it is.
    #[default]
    Watching,
    Canary,
    /// The canary hosts go back to the service, and every host is checked for room.
    HandingBack,
    Deploying,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ServiceChange {
    /// A restart has none: it forces a deployment of what the service has.
    pub revision: Option<Revision>,
    pub outcome: Option<Result<Deployed, String>>,
    /// Whether the last call was for this change.
    #[serde(default, skip_serializing_if = "is_default")]
    pub was_sent: bool,
}

impl ServiceChange {
    pub fn to(revision: Option<Revision>) -> Self {
        Self { revision, outcome: None, was_sent: false }
    }
}

/// Format 2 had only the call that was in flight, if one was.
fn stored_calls<'de, D: Deserializer<'de>>(from: D) -> Result<Update, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Stored {
        Whole(Update),
        Deadline(Option<Timestamp>),
    }
    Ok(match Stored::deserialize(from)? {
        Stored::Whole(update) => update,
        Stored::Deadline(at) => Update {
            last: at.map(|at| Sending::new(1, at, at)),
            unanswered: at.is_some(),
            in_doubt: false,
        },
    })
}

/// The deployment that ECS answered an update with.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Deployed {
    #[serde(flatten)]
    pub followed: Followed,
    /// What the service's other deployments had then. ECS may roll back to any of them.
    pub replaced: Vec<DefinitionArn>,
}

impl Backing {
    pub fn new(arn: ServiceArn, canary: Option<Revision>, expected: Expected) -> Self {
        Self {
            expected: canary.as_ref().map(|_| expected),
            has_conflict: false,
            arn,
            obstacle: None,
            canary,
            stage: ServiceStage::Watching,
            passed_over: BTreeSet::new(),
            update: None,
            call: Update::default(),
        }
    }

    /// Has the canary try `revision` from now on.
    pub fn aim_at(&mut self, revision: &Revision) {
        self.canary = self.canary.take().map(|it| revision.as_canary(it.placement, it.tags));
    }

    /// Adds to where the service may be found with nobody else having moved it.
    pub fn allow(&mut self, definitions: impl IntoIterator<Item = DefinitionArn>) {
        if let Some(expected) = &mut self.expected {
            expected.definitions.extend(definitions);
        }
    }

    /// Whether an UpdateService is yet to be sent, or may yet arrive.
    pub fn is_updating(&self) -> bool {
        self.call.unanswered || self.update.as_ref().is_some_and(|update| update.outcome.is_none())
    }

    /// Whether a read of the service may be from before gatepost's last change to it.
    pub fn may_be_misread(&self, now: Timestamp) -> bool {
        self.is_updating()
            || self.deployed().is_some_and(|it| elapsed(it.followed.since, now) < READ_LAG)
    }

    pub fn deployed(&self) -> Option<&Deployed> {
        self.update.as_ref()?.outcome.as_ref()?.as_ref().ok()
    }
}
