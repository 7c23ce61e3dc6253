//! What was asked for when a task was launched.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::sim::ecs::capacity::{Capacity, LaunchType};
use crate::sim::ecs::definition::{ContainerSpec, Definition, Size, Spec, Variable};
use crate::sim::ecs::tags::Tag;
use crate::sim::ecs::volume::VolumeOrder;
use crate::sim::error::{ApiError, require};
use crate::sim::ids::Id;
use crate::sim::json::{merged, parse};

const LONGEST_OVERRIDES: usize = 8192;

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
    pub tags: Vec<Tag>,
}

/// What a task takes from its host.
pub struct Needs {
    pub cpu: u32,
    pub memory: u32,
    pub ports: Vec<u16>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Overrides {
    #[serde(rename = "containerOverrides")]
    containers: Vec<ContainerOverride>,
    cpu: Option<Size>,
    memory: Option<Size>,
    /// As they were sent.
    #[serde(skip)]
    document: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ContainerOverride {
    name: String,
    pub command: Option<Vec<String>>,
    pub environment: Vec<Variable>,
    cpu: Option<u32>,
    memory: Option<u32>,
    memory_reservation: Option<u32>,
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

impl Overrides {
    pub fn checked(document: Option<&Value>, spec: &Spec) -> Result<Self, ApiError> {
        let Some(document) = document else { return Ok(Self::default()) };
        let length = document.to_string().chars().count();
        require(length <= LONGEST_OVERRIDES, "Container Overrides length must be at most 8192")?;
        let overrides = Self { document: document.clone(), ..parse(document)? };
        for ContainerOverride { name, .. } in &overrides.containers {
            let message = format!(
                "Override for container named {name} is not a container in the TaskDefinition."
            );
            require(spec.container(name).is_some(), &message)?;
        }
        Ok(overrides)
    }

    pub fn of(&self, container: &ContainerSpec) -> Option<&ContainerOverride> {
        self.containers.iter().find(|changes| changes.name == container.name)
    }

    /// What `spec` needs with these overrides. A size for the whole task wins over its containers'.
    pub fn needs(&self, spec: &Spec) -> Needs {
        let unchanged = ContainerOverride::default();
        let containers =
            || spec.container_definitions.iter().map(|it| (it, self.of(it).unwrap_or(&unchanged)));
        let cpu = containers().map(|(container, changes)| changes.cpu.unwrap_or(container.cpu));
        let memory = containers().filter_map(|(container, changes)| {
            changes
                .memory_reservation
                .or(container.memory_reservation)
                .or(changes.memory)
                .or(container.memory)
        });
        // Under awsvpc a task's ports are on its own network interface.
        let ports = containers()
            .flat_map(|(container, _)| &container.port_mappings)
            .map(|port| port.host_port);
        Needs {
            cpu: self.cpu.or(spec.cpu).map_or_else(|| cpu.sum(), |size| size.0),
            memory: self.memory.or(spec.memory).map_or_else(|| memory.sum(), |size| size.0),
            ports: ports.filter(|port| *port != 0 && !spec.uses_awsvpc()).collect(),
        }
    }

    /// ECS echoes overrides with an entry for every container, overridden or not.
    pub fn view(&self, spec: &Spec) -> Value {
        let sent = self.document["containerOverrides"].as_array().into_iter().flatten().cloned();
        let others =
            spec.container_definitions.iter().filter(|container| self.of(container).is_none());
        let mut view = merged(json!({"inferenceAcceleratorOverrides": []}), self.document.clone());
        view["containerOverrides"] =
            sent.chain(others.map(|container| json!({"name": container.name}))).collect();
        view
    }
}
