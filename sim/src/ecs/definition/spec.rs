//! The parts of a task definition that the simulator acts on.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::size::{Cpu, Memory};
use crate::REGION;
use crate::ecs::tags::Tag;
use crate::ids::Id;
use crate::logs::Stream;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    pub family: String,
    pub container_definitions: Vec<ContainerSpec>,
    pub(super) network_mode: Option<String>,
    #[serde(default)]
    pub(super) requires_compatibilities: Vec<String>,
    pub cpu: Option<Cpu>,
    pub memory: Option<Memory>,
    #[serde(default)]
    pub placement_constraints: Vec<Constraint>,
    #[serde(default)]
    pub volumes: Vec<Volume>,
    pub(super) proxy_configuration: Option<Proxy>,
    pub(super) tags: Option<Vec<Tag>>,
    #[serde(default)]
    pub runtime_platform: Platform,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Platform {
    pub cpu_architecture: Option<String>,
    pub operating_system_family: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Proxy {
    pub container_name: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Volume {
    pub name: String,
    #[serde(default)]
    pub configured_at_launch: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ContainerSpec {
    pub name: String,
    pub image: String,
    essential: Option<bool>,
    pub entry_point: Vec<String>,
    pub command: Vec<String>,
    pub environment: Vec<Variable>,
    pub secrets: Vec<Secret>,
    pub cpu: u32,
    pub memory: Option<u32>,
    pub memory_reservation: Option<u32>,
    pub port_mappings: Vec<PortMapping>,
    pub health_check: Option<HealthCheck>,
    start_timeout: Option<u64>,
    stop_timeout: Option<u64>,
    version_consistency: Option<String>,
    restart_policy: RestartPolicy,
    log_configuration: LogConfiguration,
    firelens_configuration: Option<IgnoredAny>,
    depends_on: Vec<Dependency>,
    pub(super) links: Vec<String>,
    volumes_from: Vec<VolumesFrom>,
    pub(super) mount_points: Vec<MountPoint>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Secret {
    pub name: String,
    pub value_from: String,
}

#[derive(Deserialize)]
pub struct Variable {
    pub name: String,
    #[serde(default)]
    pub value: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PortMapping {
    pub container_port: u16,
    /// Zero is any free port.
    pub host_port: u16,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HealthCheck {
    #[serde(default)]
    pub command: Vec<String>,
    interval: Option<u64>,
    retries: Option<u64>,
    start_period: Option<u64>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RestartPolicy {
    enabled: bool,
    ignored_exit_codes: Vec<i32>,
    restart_attempt_period: Option<u64>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct LogConfiguration {
    log_driver: String,
    options: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Dependency {
    container_name: String,
    condition: Condition,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Condition {
    Start,
    Complete,
    Success,
    Healthy,
}

impl Condition {
    pub fn needs_an_end(self) -> bool {
        matches!(self, Self::Complete | Self::Success)
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct VolumesFrom {
    source_container: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct MountPoint {
    pub source_volume: String,
}

impl Spec {
    pub fn uses_awsvpc(&self) -> bool {
        self.network_mode.as_deref() == Some("awsvpc")
    }

    pub fn stops_in_time_for_fargate(&self) -> bool {
        self.container_definitions.iter().all(|container| container.stop_timeout().as_secs() <= 120)
    }

    pub fn container(&self, name: &str) -> Option<&ContainerSpec> {
        self.container_definitions.iter().find(|container| container.name == name)
    }

    /// Without a bridge in between, a container's ports are also its host ports.
    pub(super) fn fill_host_ports(&mut self) {
        if matches!(self.network_mode.as_deref(), Some("awsvpc" | "host")) {
            for port in self
                .container_definitions
                .iter_mut()
                .flat_map(|container| &mut container.port_mappings)
            {
                port.host_port = port.container_port;
            }
        }
    }

    /// Whether any container waits for the one of this name to end.
    pub fn awaits_end_of(&self, name: &str) -> bool {
        (self.container_definitions.iter().flat_map(ContainerSpec::dependencies))
            .any(|(other, condition)| other == name && condition.needs_an_end())
    }
}

impl ContainerSpec {
    pub fn is_essential(&self) -> bool {
        self.essential.unwrap_or(true)
    }

    pub fn is_log_router(&self) -> bool {
        self.firelens_configuration.is_some()
    }

    pub(super) fn logs_to_firelens(&self) -> bool {
        self.log_configuration.log_driver == "awsfirelens"
    }

    /// Whether a service's tasks all get the digest that its first one did.
    pub fn keeps_its_version(&self) -> bool {
        self.version_consistency.as_deref() != Some("disabled")
    }

    /// The containers that it waits for. A link, which may be `name:alias`, and a container's
    /// volumes need that container to have started.
    pub fn dependencies(&self) -> impl Iterator<Item = (&str, Condition)> {
        let links = self.links.iter().filter_map(|link| link.split(':').next());
        let volumes = self.volumes_from.iter().map(|from| from.source_container.as_str());
        (self.depends_on.iter().map(|it| (it.container_name.as_str(), it.condition)))
            .chain(links.chain(volumes).map(|name| (name, Condition::Start)))
    }

    /// How long others wait for it to reach their condition, once it has started.
    pub fn start_timeout(&self) -> Option<Duration> {
        self.start_timeout.map(Duration::from_secs)
    }

    pub fn stop_timeout(&self) -> Duration {
        Duration::from_secs(self.stop_timeout.unwrap_or(30))
    }

    /// Whether its `restartPolicy` runs it again after this exit.
    pub fn restarts(&self, code: i32, ran_for: Duration) -> bool {
        let policy = &self.restart_policy;
        policy.enabled
            && !policy.ignored_exit_codes.contains(&code)
            && ran_for.as_secs() >= policy.restart_attempt_period.unwrap_or(300)
    }

    /// Where the `awslogs` driver writes, if it is in use and writes to this Region.
    pub fn log_stream(&self, task: Id) -> Option<Stream> {
        let LogConfiguration { log_driver, options } = &self.log_configuration;
        if log_driver != "awslogs"
            || options.get("awslogs-region").is_some_and(|region| region != REGION)
        {
            return None;
        }
        let name = match options.get("awslogs-stream-prefix") {
            Some(prefix) => format!("{prefix}/{}/{task}", self.name),
            None => self.runtime_id(task),
        };
        Some(Stream { group: options.get("awslogs-group")?.clone(), name })
    }

    pub fn runtime_id(&self, task: Id) -> String {
        format!("{task}-{}", self.name)
    }
}

impl HealthCheck {
    /// How long a container that never passes takes to be declared unhealthy.
    pub fn patience(&self) -> Duration {
        Duration::from_secs(
            self.start_period.unwrap_or(0)
                + self.interval.unwrap_or(30) * self.retries.unwrap_or(3),
        )
    }
}

#[derive(Clone, PartialEq, Deserialize, serde::Serialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum Constraint {
    MemberOf { expression: String },
    DistinctInstance,
}
