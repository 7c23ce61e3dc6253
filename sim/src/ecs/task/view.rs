//! How a task looks in replies and events.

use serde_json::{Value, json};

use super::container::{Container, State};
use super::{Status, Task};
use crate::Options;
use crate::ecs::definition::ContainerSpec;
use crate::ids::arn;
use crate::json::{Style, object};

const OUT_OF_MEMORY: &str = "OutOfMemoryError: Container killed due to memory usage";

impl Task {
    pub fn view(&self, style: Style, options: &Options) -> Value {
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
            "attachments": self.attachments_view(style, options),
            "version": self.version,
        });
        view["enableExecuteCommand"] = plan.has_exec.into();
        view["overrides"] = plan.overrides.view(&plan.definition.spec);
        // A task that has found no host has no containers yet.
        let mut containers: Vec<_> = (self.containers().filter(|_| self.is_placed()))
            .map(|(spec, container)| self.container_view(spec, container, style, options))
            .collect();
        // ECS promises no order, so about half of all tasks list theirs backwards.
        if self.id.digits().ends_with(['1', '3', '5', '7', '9']) {
            containers.reverse();
        }
        view["containers"] = containers.into();
        object(view)
    }

    /// What a replayed `RunTask` says of it, which is very little once it has stopped.
    pub(super) fn replayed_view(&self, options: &Options) -> Value {
        if self.status == Status::Stopped {
            json!({"taskArn": self.arn(), "lastStatus": "STOPPED", "desiredStatus": "STOPPED"})
        } else {
            self.view(Style::Reply, options)
        }
    }

    fn container_view(
        &self,
        spec: &ContainerSpec,
        container: &Container,
        style: Style,
        options: &Options,
    ) -> Value {
        // The stop code comes first. The exit that caused it shows only from `STOPPING` on.
        let untold = self.status < Status::Stopping
            && self.stop.as_ref().is_some_and(|stop| container.ended_at >= Some(stop.at));
        let started = container.runs > 0;
        let status = match container.state {
            State::Ended if untold && started => Status::Running,
            State::Ended if untold => Status::Pending,
            State::Waiting => Status::Pending,
            State::Running { .. } => Status::Running,
            State::Ended => Status::Stopped,
        };
        let pulled = container.pulled.as_ref().filter(|_| started && options.reports_digests);
        let path = format!("{}/{}/{}", self.plan.cluster, self.id, spec.name);
        let failure = (container.program.start_failure.as_deref())
            .or(container.out_of_memory.then_some(OUT_OF_MEMORY));
        object(json!({
            "containerArn": arn("container", path),
            "taskArn": self.arn(),
            "name": spec.name,
            "image": spec.image,
            "imageDigest": pulled.map(|it| it.reported(options.tasks_give_build_digests)),
            "runtimeId": started.then(|| spec.runtime_id(self.id)),
            "lastStatus": status.name(),
            "exitCode": container.exit_code.filter(|_| !untold),
            "reason": failure.filter(|_| status == Status::Stopped),
            "managedAgents": (self.plan.has_exec)
                .then(|| json!([{"name": "ExecuteCommandAgent", "lastStatus": status.name()}])),
            "healthStatus": (style == Style::Reply).then(|| container.health().name()),
        }))
    }
}
