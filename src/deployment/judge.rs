//! What a read of a service says of one deployment.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::{
    DefinitionArn, Deployment, DeploymentStatus, READ_AGE, RolloutState, Service,
    ServiceDeployment, elapsed, with_margin,
};

/// What an update is for.
#[derive(Clone, Copy)]
pub struct Aim<'a> {
    pub is_wanted: &'a dyn Fn(&DefinitionArn) -> bool,
    /// Whether the service had that revision before. Then ECS's rollback has it too.
    pub keeps_revision: bool,
}

/// The deployment whose outcome is that of an update.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Followed {
    #[serde(alias = "id")]
    pub deployment: String,
    /// By ECS's clock, as is `updated_at`. A daemon's in format 2 had neither this nor `ours`.
    #[serde(default)]
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub since: Timestamp,
    /// Whether the update made it.
    #[serde(default)]
    pub ours: bool,
    /// Whether it was picked out of a read, and could be ECS's rollback of the real one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_unproven: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Standing<'a> {
    /// The read is older than the deployment.
    Unseen,
    UnderWay,
    Deployed,
    /// ECS has given it up, for this reason, and has left it in place.
    Failed(&'a str),
    /// By ECS's rollback or by somebody's update. `failure` is ECS's reason, if it gave it up.
    Replaced {
        by: &'a Deployment,
        failure: Option<&'a str>,
    },
}

impl Followed {
    pub fn new(deployment: &Deployment, ours: bool, now: Timestamp) -> Self {
        Self {
            deployment: deployment.id.clone(),
            created_at: deployment.created_at,
            updated_at: deployment.updated_at,
            since: now,
            ours,
            is_unproven: false,
        }
    }

    /// Whether a read of `service` is from before this deployment was seen.
    pub fn is_newer_than(&self, service: &Service, now: Timestamp) -> bool {
        service.predates(&self.deployment, self.updated_at) && elapsed(self.since, now) < READ_AGE
    }

    /// Whether [`Self::judge`] may need ECS's record to call it deployed.
    pub fn needs_record(&self, service: &Service) -> bool {
        let is_primary = |it: &&Deployment| it.id == self.deployment;
        service.primary().filter(is_primary).is_some_and(|primary| match primary.rollout {
            // Under early success criteria, this can last for as long as the old tasks do.
            RolloutState::InProgress => service.strategy.succeeds_early,
            RolloutState::Completed => self.is_unproven,
            RolloutState::Failed(_) => false,
        })
    }

    /// Goes over to a later deployment of the wanted revision, if one has taken this one's place.
    /// `record` is ECS's latest for the service, if that has been read.
    pub fn judge<'a>(
        &mut self,
        aim: Aim,
        service: &'a Service,
        record: Option<&ServiceDeployment>,
        now: Timestamp,
    ) -> Standing<'a> {
        let Some(primary) = service.primary().filter(|_| !self.is_newer_than(service, now)) else {
            return Standing::Unseen;
        };
        let own = service.deployments.iter().find(|it| it.id == self.deployment);
        let failure = own.and_then(|own| match &own.rollout {
            RolloutState::Failed(why) => Some(why.as_str()),
            RolloutState::InProgress | RolloutState::Completed => None,
        });
        if primary.id != self.deployment {
            let is_redeployed = failure.is_none()
                && (aim.is_wanted)(&primary.definition)
                && primary.created_at > self.created_at
                && !(self.ours && aim.keeps_revision);
            if !is_redeployed {
                return Standing::Replaced { by: primary, failure };
            }
            *self = Self::new(primary, false, now);
            return self.judge(aim, service, record, now);
        }
        let status = record.filter(|_| self.needs_record(service)).and_then(|record| {
            let is_its_own = with_margin(record.created_at) >= self.created_at;
            (is_its_own || record.status != DeploymentStatus::Successful).then_some(record.status)
        });
        match (failure, status) {
            (Some(why), _) => Standing::Failed(why),
            (_, Some(DeploymentStatus::Successful)) => Standing::Deployed,
            _ if primary.rollout == RolloutState::InProgress => Standing::UnderWay,
            _ if !self.is_unproven => Standing::Deployed,
            (_, Some(DeploymentStatus::UnderWay) | None) => Standing::UnderWay,
            (_, Some(DeploymentStatus::RollingBack | DeploymentStatus::Abandoned)) => {
                Standing::Replaced { by: primary, failure: None }
            }
        }
    }
}
