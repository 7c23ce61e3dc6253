//! What one launch changes about its task definition.

use serde::Deserialize;
use serde_json::{Value, json};

use super::size::{Cpu, Memory, Share, Sizes};
use super::spec::{ContainerSpec, Spec, Variable};
use crate::error::{ApiError, require};
use crate::json::{merged, parse};

const LONGEST_OVERRIDES: usize = 8192;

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
    cpu: Option<Cpu>,
    memory: Option<Memory>,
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

    /// The sizes of `spec` with these overrides. The task's do not change its containers'.
    pub fn sizes<'a>(&self, spec: &'a Spec) -> Sizes<'a> {
        let unchanged = ContainerOverride::default();
        let containers = spec.container_definitions.iter().map(|container| {
            let changes = self.of(container).unwrap_or(&unchanged);
            Share {
                name: &container.name,
                cpu: changes.cpu.unwrap_or(container.cpu),
                memory: changes.memory.or(container.memory),
                reservation: changes.memory_reservation.or(container.memory_reservation),
            }
        });
        Sizes {
            cpu: self.cpu.or(spec.cpu).map(|cpu| cpu.0),
            memory: self.memory.or(spec.memory).map(|memory| memory.0),
            containers: containers.collect(),
        }
    }

    /// What `spec` needs with these overrides. A size for the whole task wins over its containers'.
    pub fn needs(&self, spec: &Spec) -> Needs {
        let Sizes { cpu, memory, containers } = self.sizes(spec);
        let reserved = containers.iter().filter_map(|share| share.reservation.or(share.memory));
        // Under awsvpc a task's ports are on its own network interface.
        let ports = (spec.container_definitions.iter())
            .flat_map(|container| &container.port_mappings)
            .map(|port| port.host_port);
        Needs {
            cpu: cpu.unwrap_or_else(|| containers.iter().map(|share| share.cpu).sum()),
            memory: memory.unwrap_or_else(|| reserved.sum()),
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
