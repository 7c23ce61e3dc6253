//! The parts of a task definition that the simulator acts on, and the rules that ECS holds it to.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::sim::REGION;
use crate::sim::ecs::capacity::Constraint;
use crate::sim::ecs::tags::Tag;
use crate::sim::error::ApiError;
use crate::sim::ids::Id;
use crate::sim::logs::Stream;

pub const SLOW_TO_STOP: &str = "Tasks using the Fargate launch type must have a container \
                                stop timeout of at most 120 seconds.";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    pub family: String,
    pub container_definitions: Vec<ContainerSpec>,
    network_mode: Option<String>,
    #[serde(default)]
    requires_compatibilities: Vec<String>,
    pub cpu: Option<Size>,
    pub memory: Option<Size>,
    #[serde(default)]
    pub placement_constraints: Vec<Constraint>,
    #[serde(default)]
    pub volumes: Vec<Volume>,
    pub(super) tags: Option<Vec<Tag>>,
}

/// CPU units or MiB, from text such as `512`, `0.5 vCPU` or `2 GB`.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub struct Size(pub u32);

impl TryFrom<String> for Size {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let lower = text.to_lowercase();
        let units = match lower.strip_suffix("vcpu").or(lower.strip_suffix("gb")) {
            Some(whole) => whole
                .trim()
                .parse::<f64>()
                .map(|whole| (whole * 1024.0).to_string())
                .unwrap_or_default(),
            None => lower,
        };
        units.parse().map(Self).map_err(|_| format!("Invalid cpu or memory value: {text}"))
    }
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
    pub cpu: u32,
    pub memory: Option<u32>,
    pub memory_reservation: Option<u32>,
    pub port_mappings: Vec<PortMapping>,
    pub health_check: Option<HealthCheck>,
    stop_timeout: Option<u64>,
    restart_policy: RestartPolicy,
    log_configuration: LogConfiguration,
    firelens_configuration: Option<IgnoredAny>,
    depends_on: Vec<Dependency>,
    mount_points: Vec<MountPoint>,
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
    container_port: u16,
    /// Zero is any free port.
    pub host_port: u16,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HealthCheck {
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
    condition: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct MountPoint {
    source_volume: String,
}

fn refuse_unless(rule: bool, message: &str) -> Result<(), ApiError> {
    if rule { Ok(()) } else { Err(ApiError::client(message)) }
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
        containers.iter().try_for_each(|container| self.check_container(container))
    }

    fn check_container(&self, container: &ContainerSpec) -> Result<(), ApiError> {
        refuse_unless(!container.name.is_empty(), "Container.name should not be null or empty.")?;
        refuse_unless(!container.image.is_empty(), "Container.image should not be null or empty.")?;
        for MountPoint { source_volume } in &container.mount_points {
            let known = self.volumes.iter().any(|volume| volume.name == *source_volume);
            refuse_unless(known, &format!("Unknown volume '{source_volume}'."))?;
        }
        for Dependency { container_name, condition } in &container.depends_on {
            let unknown = || {
                ApiError::client(format!(
                    "Cannot depend on container '{container_name}': it does not exist."
                ))
            };
            let other = self.container(container_name).ok_or_else(unknown)?;
            let must_end = matches!(condition.as_str(), "SUCCESS" | "COMPLETE");
            let message = "A dependency container with SUCCESS or COMPLETE condition \
                           cannot be an essential container.";
            refuse_unless(!(must_end && other.is_essential()), message)?;
        }
        Ok(())
    }
}

impl ContainerSpec {
    pub fn is_essential(&self) -> bool {
        self.essential.unwrap_or(true)
    }

    pub fn is_log_router(&self) -> bool {
        self.firelens_configuration.is_some()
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
