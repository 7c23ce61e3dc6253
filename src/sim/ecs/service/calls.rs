//! `CreateService`, `UpdateService` and `DescribeServices`.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Configuration, Controller, Revision, Service, ServiceName, Strategy};
use crate::sim::clock::History;
use crate::sim::ecs::capacity::{LaunchSettings, LaunchType};
use crate::sim::ecs::cluster::Cluster;
use crate::sim::ecs::definition::Definition;
use crate::sim::error::{ApiError, Reply, require, require_batch};
use crate::sim::ids::{Id, local_name};
use crate::sim::json::found_or_missing;
use crate::sim::world::{Caller, World};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CreateService {
    cluster: Option<String>,
    service_name: String,
    task_definition: String,
    #[serde(default)]
    desired_count: usize,
    #[serde(default)]
    scheduling_strategy: Strategy,
    #[serde(default)]
    deployment_controller: Controller,
    #[serde(default)]
    deployment_configuration: Configuration,
    #[serde(default)]
    load_balancers: Vec<Value>,
    #[serde(flatten)]
    settings: LaunchSettings,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct UpdateService {
    cluster: Option<String>,
    service: String,
    task_definition: Option<String>,
    desired_count: Option<usize>,
    #[serde(default)]
    force_new_deployment: bool,
    #[serde(default)]
    deployment_configuration: Configuration,
    load_balancers: Option<Vec<Value>>,
    #[serde(flatten)]
    settings: LaunchSettings,
}

#[derive(Deserialize)]
pub struct DescribeServices {
    cluster: Option<String>,
    services: Vec<String>,
}

impl Revision {
    fn checked(
        cluster: &Cluster,
        definition: Arc<Definition>,
        mut settings: LaunchSettings,
        load_balancers: Vec<Value>,
    ) -> Result<Self, ApiError> {
        let capacity = settings.check(cluster, &definition)?;
        if capacity.launch_type == LaunchType::Fargate {
            settings.platform_version.get_or_insert_with(|| "LATEST".to_owned());
        }
        Ok(Self { definition, settings, capacity, load_balancers })
    }

    fn differs_from(&self, other: &Self) -> bool {
        !Arc::ptr_eq(&self.definition, &other.definition)
            || self.settings != other.settings
            || self.load_balancers != other.load_balancers
    }
}

impl World {
    pub fn service_id(&self, cluster: Option<&str>, name_or_arn: &str) -> Result<Id, ApiError> {
        let cluster = self.cluster(cluster)?;
        let path = local_name("service", name_or_arn);
        let name = path.strip_prefix(&format!("{}/", cluster.name)).unwrap_or(path);
        cluster
            .services
            .get(name)
            .copied()
            .ok_or_else(|| ApiError::new("ServiceNotFoundException", "Service not found."))
    }

    pub fn create_service(&mut self, request: CreateService, caller: Caller) -> Reply {
        let cluster = self.cluster(request.cluster.as_deref())?;
        require(
            !cluster.services.contains_key(&request.service_name),
            "Creation of service was not idempotent.",
        )?;
        let definition = self.definitions.active(&request.task_definition)?;
        let settings = request.settings.or_default_of(cluster);
        let revision = Revision::checked(cluster, definition, settings, request.load_balancers)?;
        let strategy = request.scheduling_strategy;
        if strategy == Strategy::Daemon {
            let supported = revision.capacity.launch_type == LaunchType::Ec2
                && request.deployment_controller == Controller::Ecs
                && revision.settings.volume_configurations.is_none();
            require(
                supported,
                "A DAEMON service needs container instances, the ECS controller and no EBS volume.",
            )?;
        }

        let name = ServiceName {
            cluster: cluster.name.clone(),
            service: request.service_name,
            id: self.ids.issue(),
        };
        let (id, now) = (name.id, self.clock.now);
        self.cluster_mut(&name.cluster).services.insert(name.service.clone(), id);
        let service = Service {
            primary: self.new_deployment(&name, Arc::new(revision)),
            name,
            strategy,
            controller: request.deployment_controller,
            desired_count: request.desired_count,
            configuration: request
                .deployment_configuration
                .or(&Configuration::default_for(strategy)),
            outgoing: Vec::new(),
            records: Vec::new(),
            awake: false,
            created_at: now,
        };
        self.services.insert(id, History::new(now, service));
        if caller.staging {
            self.deploy_at_once(id);
        } else {
            self.begin_deployment(id);
        }
        Ok(json!({"service": self.service_view(&self.services[&id], now)}))
    }

    pub fn update_service(&mut self, request: UpdateService) -> Reply {
        let id = self.service_id(request.cluster.as_deref(), &request.service)?;
        let service = &self.services[&id];
        let revision = self.revise(service, &request)?;
        let deploys =
            request.force_new_deployment || revision.differs_from(&service.primary.revision);
        let message = "Unable to update task definition on services with a CODE_DEPLOY or EXTERNAL \
                       deployment controller. Use that controller to trigger a new deployment.";
        require(!deploys || service.controller == Controller::Ecs, message)?;

        let service = self.service_mut(id);
        service.desired_count = request.desired_count.unwrap_or(service.desired_count);
        service.configuration = request.deployment_configuration.or(&service.configuration);
        if deploys {
            self.deploy(id, Arc::new(revision));
        }
        self.wake_service(id);
        Ok(json!({"service": self.service_view(&self.services[&id], self.clock.now)}))
    }

    /// The primary deployment's revision, with whatever the request names put in.
    fn revise(&self, service: &Service, request: &UpdateService) -> Result<Revision, ApiError> {
        let current = &service.primary.revision;
        let definition = match &request.task_definition {
            Some(reference) => self.definitions.active(reference)?,
            None => Arc::clone(&current.definition),
        };
        let (new, old) = (request.settings.clone(), current.settings.clone());
        let settings = LaunchSettings {
            launch_type: old.launch_type.filter(|_| new.capacity_provider_strategy.is_none()),
            capacity_provider_strategy: new
                .capacity_provider_strategy
                .or(old.capacity_provider_strategy),
            platform_version: new.platform_version.or(old.platform_version),
            network_configuration: new.network_configuration.or(old.network_configuration),
            placement_constraints: new.placement_constraints.or(old.placement_constraints),
            volume_configurations: new.volume_configurations.or(old.volume_configurations),
        };
        let cluster = &self.clusters[&service.name.cluster];
        let load_balancers =
            request.load_balancers.as_ref().unwrap_or(&current.load_balancers).clone();
        Revision::checked(cluster, definition, settings.or_default_of(cluster), load_balancers)
    }

    pub fn describe_services(&self, request: &DescribeServices, caller: Caller) -> Reply {
        let cluster = self.cluster(request.cluster.as_deref())?;
        require_batch("services", &request.services, 10)?;
        Ok(found_or_missing("services", &request.services, |name| {
            let id = self.service_id(Some(&cluster.name), name).ok()?;
            Some(self.service_view(self.services[&id].at(caller.sees)?, caller.sees))
        }))
    }
}
