//! Where the steps run: what they borrow from a service, and what RunTask would refuse.

use super::Resolver;
use crate::model::{
    Constraint, ConstraintType, LaunchType, Placement, Service, ServiceArn, Tags, listed,
};
use crate::release::record::Step;

/// ECS's limit for one task.
const MAX_CONSTRAINTS: usize = 10;

impl<'a> Resolver<'a> {
    /// The service that the steps borrow from.
    pub(super) fn launch_service(&self) -> Option<&'a Service> {
        let first = self.spec.services.first().map(|service| service.name.as_str());
        let gated = self.origin.gated.map(ServiceArn::as_str);
        self.account.service(self.spec.launch_like.as_deref().or(first).or(gated)?)
    }

    pub(super) fn launch_settings(&mut self) -> Option<(Placement, Tags)> {
        let spec = self.spec;
        let key = if self.origin.is_run { "Service" } else { "LaunchLike" };
        let mut placement = match (&spec.launch_like, spec.services.first()) {
            (Some(name), _) => self.service(key, name)?.placement.clone(),
            (None, Some(first)) => self.service("Services[0]", &first.name)?.placement.clone(),
            (None, None) => self.origin.lent.cloned().unwrap_or_default(),
        };
        if spec.launch_type.is_some() || !spec.capacity_provider_strategy.is_empty() {
            placement.launch_type = spec.launch_type;
            placement.capacity.clone_from(&spec.capacity_provider_strategy);
            // Only Fargate takes a platform version.
            let fargate = placement.is_fargate();
            placement.platform_version.take_if(|_| !fargate);
        } else if placement.capacity.iter().any(|share| share.capacity_provider == "FARGATE_SPOT") {
            // Spot can stop a migration halfway. The launch type, unlike the provider `FARGATE`,
            // works in a cluster that has not been given it.
            placement.launch_type = Some(LaunchType::Fargate);
            placement.capacity.clear();
        }
        placement.network = spec.network_configuration.clone().or(placement.network);
        placement.platform_version = spec.platform_version.clone().or(placement.platform_version);
        placement.constraints.clone_from(&spec.placement_constraints);

        let mut tags = spec.tags.clone();
        if let Some(service) = self.launch_service() {
            if placement.constraints.is_empty() && !placement.is_fargate() {
                placement.constraints =
                    service.constraints.iter().map(|it| member_of(it)).collect();
            }
            placement.tag_settings = service.placement.tag_settings;
            for (key, value) in &service.task_tags.0 {
                if tags.0.len() < Tags::MAX {
                    tags.0.entry(key.clone()).or_insert_with(|| value.clone());
                }
            }
        }
        Some((placement, tags))
    }

    pub(super) fn check_placement(&mut self, placement: &Placement, steps: &[Step]) {
        if steps.is_empty() {
            return;
        }
        self.check_network(placement, steps);
        self.check_providers();
        let is_elsewhere = placement.launch_type.is_some() || !placement.capacity.is_empty();
        if placement.is_fargate() {
            self.check_fargate(placement, steps);
        } else if is_elsewhere && self.spec.platform_version.is_some() {
            self.problems.add("PlatformVersion", "is for Fargate, and the steps run elsewhere");
        }
        for step in steps {
            let own = self.drafted(&step.definition).definition.constraints.len();
            let count = own + placement.constraints.len();
            if count > MAX_CONSTRAINTS {
                let name = step.definition.arn().name();
                self.problems.add(
                    "PlacementConstraints",
                    format!(
                        "these and the constraints of {name} come to {count}, and the limit is \
                         {MAX_CONSTRAINTS}"
                    ),
                );
            }
        }
    }

    fn check_network(&mut self, placement: &Placement, steps: &[Step]) {
        let message = match (steps.iter().find(|step| step.awsvpc), steps.first()) {
            (Some(step), _) if placement.network.is_none() => format!(
                "is required, since {} uses awsvpc. To copy it from a service, name that service \
                 in LaunchLike",
                step.definition.arn().name()
            ),
            (None, Some(step)) if self.spec.network_configuration.is_some() => {
                format!(
                    "cannot be used, since {} does not use awsvpc",
                    step.definition.arn().name()
                )
            }
            _ => return,
        };
        self.problems.add("NetworkConfiguration", message);
    }

    fn check_providers(&mut self) {
        let (cluster, providers) = (self.account.cluster.name(), &self.account.providers);
        for (index, share) in self.spec.capacity_provider_strategy.iter().enumerate() {
            if !providers.contains(&share.capacity_provider) {
                let has = if providers.is_empty() { "none".into() } else { listed(providers) };
                self.problems.add(
                    format!("CapacityProviderStrategy[{index}].CapacityProvider"),
                    format!("is not a provider of {cluster}, which has {has}"),
                );
            }
        }
    }

    fn check_fargate(&mut self, placement: &Placement, steps: &[Step]) {
        if !placement.constraints.is_empty() {
            self.problems.add("PlacementConstraints", "cannot be used on Fargate");
        }
        for step in steps {
            let definition = &self.drafted(&step.definition).definition;
            let obstacle = if !definition.awsvpc {
                "does not use awsvpc"
            } else if definition.cpu.is_none() || definition.memory.is_none() {
                "lacks a task-level cpu or memory"
            } else if !definition.constraints.is_empty() {
                "has placement constraints"
            } else {
                continue;
            };
            let name = step.definition.arn().name();
            let advice = "give another LaunchType or CapacityProviderStrategy";
            self.problems.add(
                "LaunchType",
                format!("{name} {obstacle}, so Fargate cannot run it; {advice}"),
            );
        }
    }
}

fn member_of(expression: &str) -> Constraint {
    Constraint { r#type: ConstraintType::MemberOf, expression: Some(expression.to_owned()) }
}
