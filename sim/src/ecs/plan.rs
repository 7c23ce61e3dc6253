//! What was asked for when a task was launched.

use std::sync::{Arc, OnceLock};

use jiff::Timestamp;

use crate::ecr::Pulled;
use crate::ecs::capacity::{Capacity, LaunchType};
use crate::ecs::definition::{ContainerSpec, Definition, Needs, Overrides};
use crate::ecs::tags::{Source, Tag, Tagging, by_key};
use crate::ecs::volume::VolumeOrder;
use crate::ids::Id;

/// Shared by all the tasks of one call or one deployment.
pub struct Plan {
    pub cluster: String,
    pub definition: Arc<Definition>,
    pub capacity: Capacity,
    pub overrides: Overrides,
    pub needs: Needs,
    pub volume: Option<VolumeOrder>,
    pub group: String,
    pub started_by: Option<String>,
    pub service: Option<Id>,
    /// Only a service fixes its digests.
    pub pins: Option<Pins>,
    /// The tags that the launch names.
    pub tags: Vec<Tag>,
    /// A service's tasks go by the service's instead, which can change with no deployment.
    pub tagging: Tagging,
    /// Whether its tasks have the agent for ECS Exec.
    pub has_exec: bool,
}

impl Plan {
    pub fn containers(&self) -> &[ContainerSpec] {
        &self.definition.spec.container_definitions
    }

    pub fn on_fargate(&self) -> bool {
        self.capacity.launch_type == LaunchType::Fargate
    }

    /// Whether something is made for the task before it starts, and taken down after it stops.
    pub fn has_attachments(&self) -> bool {
        self.definition.spec.uses_awsvpc() || self.volume.is_some()
    }

    /// The MiB above which a container is killed: its own hard limit, or its whole task's.
    pub fn memory_limit(&self, container: usize) -> Option<u32> {
        let sizes = self.overrides.sizes(&self.definition.spec);
        sizes.containers[container].memory.into_iter().chain(sizes.memory).min()
    }

    /// The index of the container that a person would say the task is for.
    pub fn main_container(&self) -> usize {
        let commanded =
            |spec| self.overrides.of(spec).is_some_and(|changes| changes.command.is_some());
        (self.containers().iter().position(commanded))
            .or_else(|| {
                self.containers()
                    .iter()
                    .position(|spec| spec.is_essential() && !spec.is_log_router())
            })
            .unwrap_or(0)
    }
}

/// The digests of one service revision, shared by all of its deployments.
#[derive(Clone, Default)]
pub struct Pins(pub Arc<OnceLock<(Timestamp, Digests)>>);

/// By container, with none for one that has turned `versionConsistency` off.
pub type Digests = Vec<Option<Arc<Pulled>>>;

impl Pins {
    /// A container's digest, if it had been fixed by `moment`.
    pub fn at(&self, container: usize, moment: Timestamp) -> Option<&Arc<Pulled>> {
        let (since, digests) = self.0.get()?;
        digests[container].as_ref().filter(|_| *since <= moment)
    }
}

impl Tagging {
    /// The tags for a task of `plan`, and of the service with this name and these tags if it has
    /// one. Those that the launch names win.
    pub fn tags_for(self, plan: &Plan, service: Option<(&str, &[Tag])>) -> Vec<Tag> {
        let mut tags = by_key(match (self.source, service) {
            (Some(Source::TaskDefinition), _) => &plan.definition.tags,
            (Some(Source::Service), Some((_, tags))) => tags,
            _ => &[],
        });
        if self.managed == Some(true) {
            tags.insert("aws:ecs:clusterName".to_owned(), plan.cluster.clone());
            tags.extend(service.map(|(name, _)| ("aws:ecs:serviceName".to_owned(), name.into())));
        }
        tags.retain(|key, _| plan.tags.iter().all(|named| named.key != *key));
        plan.tags
            .iter()
            .cloned()
            .chain(tags.into_iter().map(|(key, value)| Tag { key, value }))
            .collect()
    }
}
