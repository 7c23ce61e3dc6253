//! Fleets as callers see them.

use async_trait::async_trait;
use jiff::Timestamp;

use super::record::{Fleet, Phase};
use super::storage::read_holds;
use crate::api::{Action, Audited, FleetStatus, HostProblem, ResourceState, ResourceStatus};
use crate::audit;
use crate::context::Context;
use crate::daemon::record::HostRecord;
use crate::model::{Author, ClusterArn, Error, Fault, Hook};
use crate::ports::Write;
use crate::resource::{Change, ClusterTable, Progress, ReadStatus, Resource};

pub fn progress(fleet: &Fleet) -> Progress {
    Progress { status: ResourceStatus::Fleet(status(fleet)), verdict: fleet.verdict() }
}

pub fn status(fleet: &Fleet) -> FleetStatus {
    let (state, summary) = match &fleet.phase {
        Phase::Applying => (ResourceState::Applying, "its hooks are being put"),
        Phase::Steady => (ResourceState::Steady, "its hooks are in place"),
        Phase::Failed(error) => (ResourceState::Failed, error.message.as_str()),
        Phase::Deleting => (ResourceState::Deleting, "its hooks go once its drains have ended"),
        Phase::Deleted => (ResourceState::Deleting, "it has been deleted"),
    };
    FleetStatus {
        auto_scaling_group: fleet.group.clone(),
        state: state.into(),
        summary: summary.to_owned(),
        launch_timeout: fleet.launch_timeout.to_string(),
        on_launch_timeout: fleet.on_launch_timeout.into(),
        drain_timeout: fleet.drain_timeout.to_string(),
        warnings: Vec::new(),
        generation: fleet.ownership.generation,
        author: fleet.ownership.author.clone(),
        dry_run: false,
    }
}

/// The instances that wait in the launch hook, and are not among `hosts` yet.
pub async fn unregistered(
    table: ClusterTable<'_>,
    fleet: &Fleet,
    hosts: &[HostRecord],
) -> Result<Vec<HostProblem>, Fault> {
    let holds = read_holds(table, &fleet.group).await?.into_iter().map(|hold| hold.value);
    let unregistered = holds.filter(|hold| {
        hold.action.hook == Hook::Launch
            && hosts.iter().all(|host| host.instance_id.as_ref() != Some(&hold.action.instance))
    });
    let problems = unregistered.map(|hold| HostProblem {
        host: hold.action.instance.to_string(),
        reason: "it has not registered with ECS".into(),
        since: Some(hold.since),
    });
    Ok(problems.collect())
}

#[async_trait]
impl ReadStatus for Fleet {
    async fn read_status(
        &self,
        _: ClusterTable<'_>,
        _: Timestamp,
    ) -> Result<ResourceStatus, Fault> {
        Ok(ResourceStatus::Fleet(status(self)))
    }

    /// A fleet has no service or family, so the permission `Daemons` is all that it takes.
    async fn require_in_grant(&self, _: &Context) -> Result<(), Error> {
        Ok(())
    }

    fn audit(
        &self,
        cx: &Context,
        cluster: &ClusterArn,
        change: Change,
        author: &Author,
    ) -> Vec<Write> {
        let (action, did) = match change {
            Change::Put | Change::Restart => (Action::PutFleet, "applied"),
            Change::Delete => (Action::DeleteFleet, "deleted"),
        };
        let (cluster, name) = (Some(cluster.name().to_owned()), Some(self.group.clone()));
        let about = Audited { cluster, name, ..Audited::default() };
        audit::record(cx, action, format!("{did} the fleet {}", self.group), about, author)
    }
}
