//! What a task takes of its host, and whether a host has that much.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::document::{is_fixed, items};
use super::{Definition, cpu_units, memory_mib};

/// What ECS sets aside on a host for one task. Network interfaces and GPUs are not counted.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Footprint {
    /// In CPU units.
    pub cpu: u32,
    /// In MiB.
    pub memory: u32,
    /// Fixed host ports, such as `80/tcp`.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub ports: BTreeSet<String>,
}

/// What a host has to give.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Room {
    pub cpu: u32,
    pub memory: u32,
    pub taken_ports: BTreeSet<String>,
}

impl Footprint {
    pub fn of(definition: &Definition) -> Self {
        let containers = || definition.containers.iter();
        let cpu = definition.cpu.as_deref().and_then(|text| cpu_units(text).ok());
        let memory = definition.memory.as_deref().and_then(|text| memory_mib(text).ok());
        let reserved = containers().filter_map(|it| it.memory_reservation.or(it.memory));
        let mode = definition.document.json()["networkMode"].as_str();
        let mappings =
            definition.document.containers().iter().flat_map(|it| items(&it["portMappings"]));
        let ports = mappings.filter(|mapping| is_fixed(mapping, mode)).filter_map(|mapping| {
            let port = mapping["hostPort"].as_u64().filter(|port| *port != 0);
            let port = port.or(mapping["containerPort"].as_u64())?;
            Some(format!("{port}/{}", mapping["protocol"].as_str().unwrap_or("tcp")))
        });
        Self {
            cpu: cpu.unwrap_or_else(|| containers().filter_map(|it| it.cpu).sum()),
            memory: memory.unwrap_or_else(|| reserved.sum()),
            ports: ports.collect(),
        }
    }

    /// Whether it fits wherever `other` has been.
    pub fn is_within(&self, other: &Self) -> bool {
        self.cpu <= other.cpu && self.memory <= other.memory && self.ports.is_subset(&other.ports)
    }
}

impl Room {
    /// The room that there will be once a task of this size has stopped.
    #[must_use]
    pub fn once_rid_of(&self, task: &Footprint) -> Self {
        Self {
            cpu: self.cpu.saturating_add(task.cpu),
            memory: self.memory.saturating_add(task.memory),
            taken_ports: &self.taken_ports - &task.ports,
        }
    }

    /// What is lacking for `task`, in words that follow "it needs".
    pub fn lack(&self, task: &Footprint) -> Option<String> {
        let amounts =
            [(task.memory, self.memory, "MiB of memory"), (task.cpu, self.cpu, "CPU units")];
        let short = amounts.into_iter().filter(|(needed, free, _)| needed > free);
        let short = short.map(|(needed, free, unit)| format!("{needed} {unit}, with {free} free"));
        let ports = task.ports.intersection(&self.taken_ports);
        let ports = ports.take(5).map(|port| format!("the port {port}, which is taken"));
        Some(short.chain(ports).collect::<Vec<_>>().join(", and ")).filter(|all| !all.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_task_takes_its_own_size_or_else_what_its_containers_reserve() {
        let ports = json!([
            {"containerPort": 80, "hostPort": 8080},
            {"containerPort": 53, "protocol": "udp"},
        ]);
        let containers = json!([
            {"name": "a", "cpu": 100, "memory": 900, "memoryReservation": 200},
            {"name": "b", "cpu": 28, "memory": 56, "portMappings": ports},
        ]);
        for (mut found, cpu, memory, ports) in [
            (json!({}), 128, 256, &["8080/tcp"][..]),
            (json!({"networkMode": "host"}), 128, 256, &["53/udp", "8080/tcp"]),
            (json!({"networkMode": "awsvpc", "cpu": "1 vCPU", "memory": "2048"}), 1024, 2048, &[]),
        ] {
            found["taskDefinitionArn"] = "agent:1".into();
            found["containerDefinitions"] = containers.clone();
            let definition = Definition::described(&json!({"taskDefinition": found})).unwrap();
            let ports = ports.iter().map(ToString::to_string).collect();
            assert_eq!(Footprint::of(&definition), Footprint { cpu, memory, ports });
        }
    }
}
