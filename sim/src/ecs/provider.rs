//! Capacity providers, for Auto Scaling groups and for ECS Managed Instances.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::error::{ApiError, Reply, require};
use crate::ids::{arn, local_name};
use crate::json::{failure, merged, object};
use crate::page::Paging;
use crate::{Caller, World};

const BUILT_IN: [&str; 2] = ["FARGATE", "FARGATE_SPOT"];
const LONGEST_PAGE: usize = 10;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CreateProvider {
    name: String,
    auto_scaling_group_provider: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DescribeProviders {
    capacity_providers: Option<Vec<String>>,
    cluster: Option<String>,
    #[serde(flatten)]
    paging: Paging,
}

/// An `autoScalingGroupProvider` as ECS stores it.
fn with_defaults(sent: Value) -> Value {
    let scaling = json!({
        "status": "DISABLED",
        "targetCapacity": 100,
        "minimumScalingStepSize": 1,
        "maximumScalingStepSize": 10_000,
        "instanceWarmupPeriod": 300,
    });
    let defaults =
        json!({"managedTerminationProtection": "DISABLED", "managedDraining": "ENABLED"});
    let mut settings = merged(defaults, sent);
    settings["managedScaling"] = merged(scaling, settings["managedScaling"].take());
    settings
}

impl World {
    pub(super) fn create_provider(&mut self, request: CreateProvider) -> Reply {
        let CreateProvider { name, auto_scaling_group_provider: settings } = request;
        let reserved =
            ["aws", "ecs", "fargate"].iter().any(|it| name.to_lowercase().starts_with(it));
        require(
            !reserved,
            "A capacity provider name cannot be prefixed with aws, ecs or fargate.",
        )?;
        if self.providers.contains_key(&name) {
            return Err(ApiError::client("The specified capacity provider already exists."));
        }
        require(settings["autoScalingGroupArn"].is_string(), "autoScalingGroupArn is required.")?;
        let settings = with_defaults(settings);
        let consistent = settings["managedScaling"]["status"] == "ENABLED"
            || settings["managedTerminationProtection"] != "ENABLED";
        require(consistent, "Managed termination protection needs managed scaling.")?;
        self.begin_managed_scaling(&name, &settings);
        self.providers.insert(name.clone(), settings);
        Ok(json!({"capacityProvider": self.provider_view(&name)}))
    }

    /// Refuses providers that do not exist. A test may name one all the same, and so creates it,
    /// without managed scaling.
    pub(super) fn require_providers(
        &mut self,
        names: &[String],
        caller: Caller,
    ) -> Result<(), ApiError> {
        for name in names {
            if !self.has_provider(name) {
                let message = format!("The specified capacity provider '{name}' was not found.");
                require(caller.staging, &message)?;
                let settings = with_defaults(json!({"autoScalingGroupArn": name}));
                self.providers.insert(name.clone(), settings);
            }
        }
        Ok(())
    }

    pub(super) fn describe_providers(&self, request: &DescribeProviders) -> Reply {
        let cluster = request.cluster.as_deref().map(|it| self.cluster(Some(it))).transpose()?;
        let in_scope = |name: &&str| {
            self.has_provider(name)
                && cluster
                    .is_none_or(|cluster| cluster.capacity_providers.iter().any(|it| it == name))
        };
        let (found, missing): (Vec<_>, Vec<_>) = match &request.capacity_providers {
            Some(names) if !names.is_empty() => {
                require(names.len() <= 100, "capacityProviders can have at most 100 items.")?;
                names.iter().map(|name| local_name("capacity-provider", name)).partition(in_scope)
            }
            _ => {
                let all = self.providers.keys().chain(&self.managed_providers);
                let all = BUILT_IN.into_iter().chain(all.map(String::as_str));
                (all.filter(in_scope).collect(), Vec::new())
            }
        };
        let (page, token) =
            request.paging.cut_by_position(self.options.page_size.min(LONGEST_PAGE), found)?;
        let providers = page.iter().map(|name| self.provider_view(name));
        let failures =
            missing.iter().map(|name| failure(&arn("capacity-provider", name), "MISSING"));
        Ok(object(json!({
            "capacityProviders": providers.collect::<Value>(),
            "failures": failures.collect::<Value>(),
            "nextToken": token,
        })))
    }

    fn has_provider(&self, name: &str) -> bool {
        BUILT_IN.contains(&name)
            || self.providers.contains_key(name)
            || self.managed_providers.contains(name)
    }

    fn provider_view(&self, name: &str) -> Value {
        let is_managed = self.managed_providers.contains(name);
        let settings = self.providers.get(name).filter(|_| !is_managed);
        let kind = match settings {
            Some(_) => "EC2_AUTOSCALING",
            None if is_managed => "MANAGED_INSTANCES",
            None => name,
        };
        object(json!({
            "capacityProviderArn": arn("capacity-provider", name),
            "name": name,
            "status": "ACTIVE",
            "type": kind,
            "autoScalingGroupProvider": settings,
            "tags": [],
        }))
    }
}
