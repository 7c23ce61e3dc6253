//! Where and how tasks are to run: the settings that `RunTask`, `StartTask` and services share.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::ecs::cluster::{Cluster, StrategyItem};
use crate::ecs::definition::{Constraint, Definition, SLOW_TO_STOP};
use crate::ecs::query::Query;
use crate::error::{ApiError, require, require_batch};

#[derive(Clone, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct LaunchSettings {
    pub launch_type: Option<LaunchType>,
    pub capacity_provider_strategy: Option<Vec<StrategyItem>>,
    pub platform_version: Option<String>,
    pub network_configuration: Option<Value>,
    pub placement_constraints: Option<Vec<Constraint>>,
    pub volume_configurations: Option<Vec<Value>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum LaunchType {
    Ec2,
    Fargate,
}

/// Launch settings that have been checked against a cluster and a task definition.
#[derive(Clone)]
pub struct Capacity {
    pub launch_type: LaunchType,
    pub provider: Option<String>,
    pub member_of: Vec<Query>,
    pub distinct_instance: bool,
}

impl LaunchSettings {
    /// Falls back on the cluster's default strategy, and then on EC2.
    pub fn or_default_of(mut self, cluster: &Cluster) -> Self {
        self.capacity_provider_strategy.take_if(|strategy| strategy.is_empty());
        if self.launch_type.is_none() && self.capacity_provider_strategy.is_none() {
            if cluster.default_strategy.is_empty() {
                self.launch_type = Some(LaunchType::Ec2);
            } else {
                self.capacity_provider_strategy = Some(cluster.default_strategy.clone());
            }
        }
        self
    }

    pub fn check(&self, cluster: &Cluster, definition: &Definition) -> Result<Capacity, ApiError> {
        let provider = self.provider(cluster)?;
        let launch_type = match provider.as_deref() {
            Some("FARGATE" | "FARGATE_SPOT") => LaunchType::Fargate,
            _ => self.launch_type.unwrap_or(LaunchType::Ec2),
        };
        let constraints: Vec<_> = definition
            .spec
            .placement_constraints
            .iter()
            .chain(self.placement_constraints.iter().flatten())
            .collect();
        require(constraints.len() <= 10, "A task can have at most 10 placement constraints.")?;
        if launch_type == LaunchType::Fargate {
            require(
                definition.spec.uses_awsvpc(),
                "Task definition does not support launch_type FARGATE.",
            )?;
            require(
                constraints.is_empty(),
                "Placement constraints are not supported with FARGATE launch type.",
            )?;
            require(definition.spec.stops_in_time_for_fargate(), SLOW_TO_STOP)?;
        } else {
            let message = "The platform version must be null when specifying an EC2 launch type.";
            require(self.platform_version.is_none(), message)?;
        }
        self.check_network(definition)?;

        let mut capacity =
            Capacity { launch_type, provider, member_of: Vec::new(), distinct_instance: false };
        for constraint in constraints {
            match constraint {
                Constraint::MemberOf { expression } => {
                    capacity.member_of.push(Query::parse(expression)?);
                }
                Constraint::DistinctInstance => capacity.distinct_instance = true,
            }
        }
        Ok(capacity)
    }

    /// The strategy's first choice, which here gets every task.
    fn provider(&self, cluster: &Cluster) -> Result<Option<String>, ApiError> {
        let Some(strategy) = &self.capacity_provider_strategy else { return Ok(None) };
        let both = "Specifying both a launch type and capacity provider strategy is not supported. \
                    Remove one and try again.";
        require(self.launch_type.is_none(), both)?;
        let attached = strategy
            .iter()
            .all(|item| cluster.capacity_providers.contains(&item.capacity_provider));
        let foreign = "The specified capacity provider strategy cannot contain a capacity provider \
                       that is not associated with the cluster.";
        require(attached, foreign)?;
        Ok(strategy
            .iter()
            .max_by_key(|item| (item.base, item.weight))
            .map(|item| item.capacity_provider.clone()))
    }

    fn check_network(&self, definition: &Definition) -> Result<(), ApiError> {
        let Some(network) = &self.network_configuration else {
            let message =
                "Network Configuration must be provided when networkMode 'awsvpc' is specified.";
            return require(!definition.spec.uses_awsvpc(), message);
        };
        let message =
            "Network Configuration is not valid for the given networkMode of this task definition.";
        require(definition.spec.uses_awsvpc(), message)?;
        let subnets = network["awsvpcConfiguration"]["subnets"].as_array();
        require_batch("subnets", subnets.map_or(&[], Vec::as_slice), 16)
    }
}
