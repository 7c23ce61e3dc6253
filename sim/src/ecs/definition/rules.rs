//! The rules that ECS holds a task definition to.

use std::collections::BTreeSet;

use super::overrides::Overrides;
use super::spec::{Condition, ContainerSpec, MountPoint, Spec};
use crate::error::ApiError;

pub const SLOW_TO_STOP: &str = "Tasks using the Fargate launch type must have a container \
                                stop timeout of at most 120 seconds.";

fn refuse_unless(rule: bool, message: &str) -> Result<(), ApiError> {
    if rule { Ok(()) } else { Err(ApiError::client(message)) }
}

impl Spec {
    pub(super) fn check(&self) -> Result<(), ApiError> {
        let plain = self.family.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        refuse_unless(
            plain && (1..=255).contains(&self.family.len()),
            "Family contains invalid characters.",
        )?;
        let containers = &self.container_definitions;
        refuse_unless(
            (1..=10).contains(&containers.len()),
            "A task definition has between 1 and 10 containers.",
        )?;
        let names: BTreeSet<_> = containers.iter().map(|container| &container.name).collect();
        refuse_unless(names.len() == containers.len(), "Container names must be unique.")?;
        let essential = containers.iter().any(ContainerSpec::is_essential);
        refuse_unless(essential, "Task definition doesn't have any essential container.")?;
        let at_launch = self.volumes.iter().filter(|volume| volume.configured_at_launch).count();
        refuse_unless(at_launch <= 1, "Only one volume can be configuredAtLaunch.")?;
        let for_fargate = self.requires_compatibilities.iter().any(|it| it == "FARGATE");
        refuse_unless(!for_fargate || self.stops_in_time_for_fargate(), SLOW_TO_STOP)?;
        Overrides::default().sizes(self).check(for_fargate).map_err(ApiError::client)?;
        if let Some(name) = self.proxy_configuration.as_ref().map(|proxy| &proxy.container_name) {
            let message = format!("The proxy container '{name}' is not in the task definition.");
            refuse_unless(self.container(name).is_some(), &message)?;
        }
        for container in containers {
            self.check_container(container)?;
            self.check_dependencies(container)?;
        }
        refuse_unless(self.has_start_order(), "The dependencies of the containers form a cycle.")
    }

    pub(super) fn check_router_is_used(&self) -> Result<(), ApiError> {
        let any = |test: fn(&ContainerSpec) -> bool| self.container_definitions.iter().any(test);
        refuse_unless(
            any(ContainerSpec::logs_to_firelens) || !any(ContainerSpec::is_log_router),
            "When a firelensConfiguration object is specified, at least one container has to be \
             configured with the awsfirelens log driver.",
        )
    }

    fn check_container(&self, container: &ContainerSpec) -> Result<(), ApiError> {
        refuse_unless(!container.name.is_empty(), "Container.name should not be null or empty.")?;
        refuse_unless(!container.image.is_empty(), "Container.image should not be null or empty.")?;
        let mut names: BTreeSet<_> = container.environment.iter().map(|it| &it.name).collect();
        refuse_unless(
            container.secrets.iter().all(|secret| names.insert(&secret.name)),
            "The secret name must be unique and not shared with any new or existing environment \
             variables set on the container.",
        )?;
        for MountPoint { source_volume } in &container.mount_points {
            let known = self.volumes.iter().any(|volume| volume.name == *source_volume);
            refuse_unless(known, &format!("Unknown volume '{source_volume}'."))?;
        }
        let mode = self.network_mode.as_deref().unwrap_or("bridge");
        refuse_unless(
            container.links.is_empty() || mode == "bridge",
            &format!("Links are not supported when networkMode={mode}."),
        )?;
        refuse_unless(
            !container.logs_to_firelens()
                || self.container_definitions.iter().any(ContainerSpec::is_log_router),
            "When awsfirelens log driver is specified in log configuration, a firelens \
             configuration object must be configured in one of the containers.",
        )
    }

    fn check_dependencies(&self, container: &ContainerSpec) -> Result<(), ApiError> {
        for (name, condition) in container.dependencies() {
            let unknown = || {
                ApiError::client(format!("Cannot depend on container '{name}': it does not exist."))
            };
            let other = self.container(name).ok_or_else(unknown)?;
            refuse_unless(
                !(condition.needs_an_end() && other.is_essential()),
                "A dependency container with SUCCESS or COMPLETE condition cannot be an essential \
                 container.",
            )?;
            refuse_unless(
                condition != Condition::Healthy || other.health_check.is_some(),
                "A dependency container with HEALTHY condition must have health check configured.",
            )?;
        }
        Ok(())
    }

    /// Whether every container can come after those that it depends on.
    fn has_start_order(&self) -> bool {
        let mut started = BTreeSet::new();
        while let Some(next) = self.container_definitions.iter().find(|container| {
            !started.contains(container.name.as_str())
                && container.dependencies().all(|(name, _)| started.contains(name))
        }) {
            started.insert(next.name.as_str());
        }
        started.len() == self.container_definitions.len()
    }
}
