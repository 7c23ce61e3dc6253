//! How a task looks in replies and events.

use serde_json::{Value, json};

use super::container::{Container, State};
use super::{Status, Task};
use crate::sim::ecs::definition::ContainerSpec;
use crate::sim::ids::arn;
use crate::sim::json::{Style, object};

impl Task {
    pub fn view(&self, style: Style) -> Value {
        let plan = &self.plan;
        let mut view = json!({
            "taskArn": self.arn(),
            "clusterArn": arn("cluster", &plan.cluster),
            "taskDefinitionArn": plan.definition.arn(),
            "containerInstanceArn": self.host_arn(),
            "launchType": plan.capacity.launch_type,
            "capacityProviderName": plan.capacity.provider,
            "platformVersion": plan.on_fargate().then_some("1.4.0"),
            "cpu": plan.needs.cpu.to_string(),
            "memory": plan.needs.memory.to_string(),
            "group": plan.group,
            "startedBy": plan.started_by,
            "lastStatus": self.status.name(),
            "desiredStatus": self.desired_status(),
            "healthStatus": (style == Style::Reply).then(|| self.health().name()),
            "stopCode": self.stop_code(),
            "stoppedReason": self.stop.as_ref().map(|stop| &stop.reason),
            "createdAt": style.time(self.created_at),
            "startedAt": style.time(self.started_at),
            "stoppingAt": style.time(self.stop.as_ref().map(|stop| stop.at)),
            "stoppedAt": style.time(self.stopped_at),
            "updatedAt": (style == Style::Event).then(|| style.time(self.updated_at)),
            "attachments": Vec::from_iter(self.attachment_view()),
            "version": self.version,
        });
        view["overrides"] = plan.overrides.view(&plan.definition.spec);
        let mut containers: Vec<_> =
            self.containers().map(|(spec, it)| self.container_view(spec, it, style)).collect();
        // ECS promises no order, so about half of all tasks list theirs backwards.
        if self.id.digits().ends_with(['1', '3', '5', '7', '9']) {
            containers.reverse();
        }
        view["containers"] = containers.into();
        object(view)
    }

    /// What a replayed `RunTask` says of it, which is very little once it has stopped.
    pub(super) fn replayed_view(&self) -> Value {
        if self.status == Status::Stopped {
            json!({"taskArn": self.arn(), "lastStatus": "STOPPED", "desiredStatus": "STOPPED"})
        } else {
            self.view(Style::Reply)
        }
    }

    fn container_view(&self, spec: &ContainerSpec, container: &Container, style: Style) -> Value {
        let status = match container.state {
            State::Waiting => Status::Pending,
            State::Running { .. } => Status::Running,
            State::Ended => Status::Stopped,
        };
        let path = format!("{}/{}/{}", self.plan.cluster, self.id, spec.name);
        let failure = container.program.start_failure.as_ref();
        object(json!({
            "containerArn": arn("container", path),
            "taskArn": self.arn(),
            "name": spec.name,
            "image": spec.image,
            "runtimeId": (container.runs > 0).then(|| spec.runtime_id(self.id)),
            "lastStatus": status.name(),
            "exitCode": container.exit_code,
            "reason": failure.filter(|_| container.state == State::Ended),
            "healthStatus": (style == Style::Reply).then(|| container.health().name()),
        }))
    }
}
