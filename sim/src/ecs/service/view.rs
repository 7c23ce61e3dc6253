//! How a service looks in replies.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Controller, Deployment, Revision, Service};
use crate::World;
use crate::ecs::task::{Status, Task};
use crate::ids::arn;
use crate::json::{Style, merged, object};

impl World {
    pub(super) fn service_view(&self, service: &Service, moment: Timestamp) -> Value {
        let revision = &service.primary.revision;
        let tasks = self.tasks_of(service, moment);
        let (running, pending) = running_and_pending(tasks.iter().copied());
        let deployments: Value =
            service.deployments().map(|deployment| deployment.view(service, &tasks)).collect();
        let mut revisions: Vec<&Arc<Revision>> = Vec::new();
        for Deployment { revision, .. } in service.deployments() {
            if !revisions.iter().any(|known| Arc::ptr_eq(known, revision)) {
                revisions.push(revision);
            }
        }
        let current: Value = revisions.iter().map(|it| service.summary_of(it, &tasks)).collect();
        let constraints = revision.settings.placement_constraints.as_deref().unwrap_or_default();
        let mut view = json!({
            "serviceArn": service.name.arn(),
            "serviceName": service.name.service,
            "clusterArn": arn("cluster", &service.name.cluster),
            "status": self.service_status(service, moment),
            "schedulingStrategy": service.strategy,
            "deploymentController": service.controller,
            "deploymentConfiguration": object(json!(service.configuration)),
            "desiredCount": service.desired_count,
            "runningCount": running,
            "pendingCount": pending,
            "loadBalancers": revision.routes.load_balancers(),
            "serviceRegistries": revision.routes.service_registries,
            "placementConstraints": constraints,
            "currentServiceDeployment": service.open_record().map(|record| &record.arn),
            "currentServiceRevisions": (service.controller == Controller::Ecs).then_some(current),
            "propagateTags": service.tagging.source.unwrap_or_default(),
            "enableECSManagedTags": service.tagging.managed.unwrap_or_default(),
            "enableExecuteCommand": service.has_exec,
            "events": service.journal.view(),
            "createdAt": Style::Reply.time(service.created_at),
            // Only its deployments say which volumes and Service Connect names a service has.
            "serviceConnectConfiguration": null,
            "volumeConfigurations": null,
        });
        if service.express {
            (view["resourceManagementType"], view["taskDefinition"]) = (json!("ECS"), Value::Null);
        }
        view[if service.controller == Controller::Ecs { "deployments" } else { "taskSets" }] =
            deployments;
        object(merged(revision.launch_view(), view))
    }
}

impl Revision {
    /// The members that a service, its deployments and its revisions all have.
    pub(super) fn launch_view(&self) -> Value {
        merged(
            json!(self.settings),
            json!({
                "taskDefinition": self.definition.arn(),
                "serviceConnectConfiguration": self.routes.service_connect_configuration,
                "placementConstraints": null,
            }),
        )
    }

    fn has_classic_load_balancer(&self) -> bool {
        self.routes.load_balancers().iter().any(|balancer| balancer["targetGroupArn"].is_null())
    }
}

impl Service {
    /// A revision's ARN, and how many of `tasks` run it.
    pub(super) fn summary_of(&self, revision: &Arc<Revision>, tasks: &[&Task]) -> Value {
        let deployments = || self.deployments().filter(|it| Arc::ptr_eq(&it.revision, revision));
        let own = tasks.iter().copied().filter(|task| deployments().any(|it| it.owns(task)));
        let (running, pending) = running_and_pending(own);
        let is_primary = Arc::ptr_eq(&self.primary.revision, revision);

        json!({
            "arn": self.revision_arn(revision),
            "requestedTaskCount": if is_primary { self.desired_count } else { 0 },
            "runningTaskCount": running,
            "pendingTaskCount": pending,

        })
    }

    /// As [`Self::summary_of`], with the revision's share of production traffic if that is shifted.
    pub(super) fn weighed_summary_of(&self, revision: &Arc<Revision>, tasks: &[&Task]) -> Value {
        let own = self.deployments().filter(|it| Arc::ptr_eq(&it.revision, revision));
        let weight = self
            .configuration
            .shifts_traffic()
            .then(|| own.fold(0.0, |sum, it| sum + self.share_of(it)));
        merged(
            self.summary_of(revision, tasks),
            object(json!({"requestedProductionTrafficWeight": weight})),
        )
    }

    pub(super) fn reports_rollout_state(&self) -> bool {
        self.controller == Controller::Ecs && !self.primary.revision.has_classic_load_balancer()
    }
}

impl Deployment {
    fn view(&self, service: &Service, tasks: &[&Task]) -> Value {
        let (running, pending) =
            running_and_pending(tasks.iter().copied().filter(|task| self.owns(task)));
        let is_primary = self.id == service.primary.id;
        let reports = service.reports_rollout_state();
        // Under another controller this is a task set.
        let is_set = service.controller != Controller::Ecs;
        let desired = if is_set { "computedDesiredCount" } else { "desiredCount" };
        let view = json!({
            "id": self.id,
            "status": if is_primary { "PRIMARY" } else { "ACTIVE" },
            desired: if is_primary { service.desired_count } else { running },
            "runningCount": running,
            "pendingCount": pending,
            "failedTasks": (!is_set).then_some(self.failed_tasks),
            "rolloutState": reports.then_some(self.state),
            "rolloutStateReason": reports.then_some(&self.reason),
            "createdAt": Style::Reply.time(self.created_at),
            "updatedAt": Style::Reply.time(self.updated_at),
        });
        object(merged(self.revision.launch_view(), view))
    }
}

/// A task that is past `RUNNING` is in neither count, although its containers may still run.
pub(super) fn running_and_pending<'a>(tasks: impl Iterator<Item = &'a Task>) -> (usize, usize) {
    tasks.fold((0, 0), |(running, pending), task| {
        (
            running + usize::from(task.status == Status::Running),
            pending + usize::from(task.status < Status::Running),
        )
    })
}
