//! The calls that create, update, delete, describe and list services.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::json;

use super::history::RecordStatus;
use super::journal::Journal;
use super::revision::Routes;
use super::traffic::Traffic;
use super::{Configuration, Controller, Revision, Service, ServiceName, Strategy};
use crate::clock::History;
use crate::ecs::capacity::{LaunchSettings, LaunchType};
use crate::ecs::tags::{self, Include, Tag, Tagging};
use crate::error::{ApiError, Reply, require, require_batch};
use crate::ids::{Id, local_name};
use crate::json::{found_or_missing, object};
use crate::page::Paging;
use crate::{Caller, Surprise, World};

const DEFAULT_PAGE: usize = 10;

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
    tags: Option<Vec<Tag>>,
    #[serde(default)]
    enable_execute_command: bool,
    #[serde(flatten)]
    tagging: Tagging,
    #[serde(flatten)]
    routes: Routes,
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
    enable_execute_command: Option<bool>,
    #[serde(default)]
    deployment_configuration: Configuration,
    #[serde(flatten)]
    tagging: Tagging,
    #[serde(flatten)]
    routes: Routes,
    #[serde(flatten)]
    settings: LaunchSettings,
}

#[derive(Deserialize)]
pub struct DescribeServices {
    cluster: Option<String>,
    services: Vec<String>,
    #[serde(default)]
    include: Include,
}

#[derive(Deserialize)]
pub struct DeleteService {
    cluster: Option<String>,
    service: String,
    #[serde(default)]
    force: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ListServices {
    cluster: Option<String>,
    launch_type: Option<LaunchType>,
    scheduling_strategy: Option<Strategy>,
    #[serde(flatten)]
    paging: Paging,
}

impl Strategy {
    fn check(
        self,
        revision: &Revision,
        controller: Controller,
        configuration: &Configuration,
    ) -> Result<(), ApiError> {
        if self == Self::Replica {
            return Ok(());
        }
        let supported = revision.capacity.launch_type == LaunchType::Ec2
            && controller == Controller::Ecs
            && revision.volume.is_none();
        require(
            supported,
            "A DAEMON service needs container instances, the ECS controller and no EBS volume.",
        )?;
        require(
            configuration.maximum_percent == Some(100),
            "The maximumPercent of a DAEMON service must be 100.",
        )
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
        let namesake = cluster.services.get(&request.service_name).map(|id| &self.services[id]);
        let status = namesake.map(|service| self.service_status(service, self.clock.now));
        require(status != Some("ACTIVE"), "Creation of service was not idempotent.")?;
        require(status != Some("DRAINING"), "Unable to Start a service that is still Draining.")?;
        let definition = self.definitions.active(&request.task_definition)?;
        let settings = request.settings.or_default_of(cluster);
        let revision =
            Revision::checked(cluster, definition, settings, request.routes, &self.options)?;
        let strategy = request.scheduling_strategy;
        let configuration =
            request.deployment_configuration.or(&Configuration::default_for(strategy));
        strategy.check(&revision, request.deployment_controller, &configuration)?;
        let tags = tags::checked(request.tags.as_deref())?;

        let name = ServiceName {
            cluster: cluster.name.clone(),
            service: request.service_name,
            id: self.ids.issue(),
        };
        let (id, now) = (name.id, self.clock.now);
        self.cluster_mut(&name.cluster).services.insert(name.service.clone(), id);
        let service = Service {
            primary: self.new_deployment(&name, Arc::new(revision), request.enable_execute_command),
            has_exec: request.enable_execute_command,
            name,
            strategy,
            controller: request.deployment_controller,
            desired_count: request.desired_count,
            configuration,
            tags,
            tagging: request.tagging,
            outgoing: Vec::new(),
            records: Vec::new(),
            awake: false,
            deleted: false,
            express: false,
            processor: None,
            traffic: Traffic::default(),
            cleans_up_at: None,
            journal: Journal::default(),
            created_at: now,
        };
        self.services.insert(id, History::new(now, service));
        if caller.staging {
            self.deploy_at_once(id);
        } else {
            self.begin_deployment(id);
        }
        let mut view = self.service_view(&self.services[&id], now);
        view["tags"] = json!(self.services[&id].tags);
        Ok(json!({"service": view}))
    }

    pub fn update_service(&mut self, request: UpdateService) -> Reply {
        let id = self.service_id(request.cluster.as_deref(), &request.service)?;
        let service = &self.services[&id];
        if service.deleted {
            return Err(ApiError::new("ServiceNotActiveException", "Service was not ACTIVE."));
        }
        let revision = self.revise(service, &request)?;
        let deploys = request.force_new_deployment
            || revision.differs_from(&service.primary.revision)
            || self.surprises.contains(&Surprise::AlwaysDeploys);
        let message = "Unable to update task definition on services with a CODE_DEPLOY or EXTERNAL \
                       deployment controller. Use that controller to trigger a new deployment.";
        require(!deploys || service.controller == Controller::Ecs, message)?;
        let configuration = request.deployment_configuration.or(&service.configuration);
        service.strategy.check(&revision, service.controller, &configuration)?;

        let service = self.service_mut(id);
        service.desired_count = request.desired_count.unwrap_or(service.desired_count);
        service.configuration = configuration;
        service.has_exec = request.enable_execute_command.unwrap_or(service.has_exec);
        service.tagging = request.tagging.or(service.tagging);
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
        let routes = request.routes.clone().or(&current.routes);
        let settings = settings.or_default_of(cluster);
        Revision::checked(cluster, definition, settings, routes, &self.options)
    }

    pub fn delete_service(&mut self, request: &DeleteService) -> Reply {
        let id = self.service_id(request.cluster.as_deref(), &request.service)?;
        let service = &self.services[&id];
        let idle = service.strategy == Strategy::Daemon || service.desired_count == 0;
        require(
            idle || request.force,
            "The service cannot be stopped while it is scaled above 0.",
        )?;
        let service = self.service_mut(id);
        (service.deleted, service.desired_count) = (true, 0);
        self.update_record(id, RecordStatus::Stopped, Some("The service was deleted."));
        self.wake_service(id);
        Ok(json!({"service": self.service_view(&self.services[&id], self.clock.now)}))
    }

    pub fn list_services(&self, request: &ListServices, caller: Caller) -> Reply {
        let ListServices { cluster, launch_type, scheduling_strategy, paging } = request;
        let arns = (self.cluster(cluster.as_deref())?.services.values())
            .filter_map(|id| self.services[id].at(caller.sees))
            .filter(|service| !service.deleted)
            .filter(|service| scheduling_strategy.is_none_or(|wanted| service.strategy == wanted))
            .filter(|service| {
                launch_type.is_none_or(|it| service.primary.revision.capacity.launch_type == it)
            })
            .map(|service| service.name.arn());
        let cap = self.options.page_size.min(paging.max_results.unwrap_or(DEFAULT_PAGE));
        let (arns, token) = paging.cut_by_position(cap, arns)?;
        Ok(object(json!({"serviceArns": arns, "nextToken": token})))
    }

    pub fn describe_services(&self, request: &DescribeServices, caller: Caller) -> Reply {
        let cluster = self.cluster(request.cluster.as_deref())?;
        require_batch("services", &request.services, 10)?;
        Ok(found_or_missing("services", &request.services, |name| {
            let id = self.service_id(Some(&cluster.name), name).ok()?;
            let service = self.services[&id].at(caller.sees)?;
            let mut view = self.service_view(service, caller.sees);
            view["tags"] = json!(request.include.tags(&service.tags));
            Some(view)
        }))
    }
}
