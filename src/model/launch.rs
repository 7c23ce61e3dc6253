//! How a task is launched. Specs use these shapes too, under the names that RunTask gives them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{ClusterArn, DefinitionArn, Environment, Tags, TaskArn, Volume};

/// What RunTask and StartTask have in common.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Launch {
    pub cluster: ClusterArn,
    pub definition: DefinitionArn,
    pub started_by: String,
    pub overrides: Option<Overrides>,
    pub placement: Placement,
    pub tags: Tags,
}

/// ECS's answer to a launch on one host, or anywhere.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Launched {
    Task(TaskArn),
    /// Nothing was started, for this reason.
    Refused(String),
}

/// Where a task runs, and what it is given there.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Placement {
    pub network: Option<Network>,
    pub launch_type: Option<LaunchType>,
    pub capacity: Vec<CapacityShare>,
    pub platform_version: Option<String>,
    pub constraints: Vec<Constraint>,
    pub volume: Option<Volume>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tag_settings: Option<TagSettings>,
}

/// Which tags ECS itself gives a task.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TagSettings {
    /// Those under `aws:ecs:`, which name its cluster.
    pub managed: bool,
    pub from_definition: bool,
}

impl Placement {
    pub fn is_fargate(&self) -> bool {
        self.launch_type == Some(LaunchType::Fargate)
            || self.capacity.iter().any(|share| share.capacity_provider.starts_with("FARGATE"))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Overrides {
    pub container: String,
    pub command: Option<Vec<String>>,
    pub environment: Environment,
    pub cpu: Option<String>,
    pub memory: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub container_size: Option<ContainerSize>,
}

/// What takes the place of a container's own limits. Its JSON is ECS's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ContainerSize {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cpu: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub memory: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub memory_reservation: Option<u32>,
}

impl Overrides {
    const LIMIT: usize = 8192;

    /// ECS counts the characters of the JSON, punctuation included.
    pub fn check_size(&self) -> Result<(), String> {
        let mut container = json!(self.container_size.unwrap_or_default());
        container["name"] = json!(self.container);
        if let Some(command) = &self.command {
            container["command"] = json!(command);
        }
        let pairs = self.environment.iter();
        container["environment"] =
            pairs.map(|(name, value)| json!({"name": name, "value": value})).collect();
        let mut all = json!({"containerOverrides": [container]});
        for (key, value) in [("cpu", &self.cpu), ("memory", &self.memory)] {
            if let Some(value) = value {
                all[key] = json!(value);
            }
        }
        match all.to_string().chars().count() {
            ..=Self::LIMIT => Ok(()),
            size => Err(format!(
                "the command and environment make {size} characters of overrides, and ECS's limit \
                 is {}; move some into the task definition",
                Self::LIMIT
            )),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct Network {
    pub awsvpc_configuration: Vpc,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct Vpc {
    #[schemars(length(min = 1, max = 16))]
    pub subnets: Vec<String>,
    #[serde(default)]
    #[schemars(length(max = 5))]
    pub security_groups: Vec<String>,
    pub assign_public_ip: Option<PublicIp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum PublicIp {
    Enabled,
    Disabled,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum LaunchType {
    Ec2,
    Fargate,
    External,
    ManagedInstances,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct CapacityShare {
    pub capacity_provider: String,
    #[serde(default)]
    #[schemars(range(max = 1000))]
    pub weight: i32,
    #[serde(default)]
    #[schemars(range(max = 100_000))]
    pub base: i32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct Constraint {
    pub r#type: ConstraintType,
    pub expression: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum ConstraintType {
    DistinctInstance,
    MemberOf,
}
