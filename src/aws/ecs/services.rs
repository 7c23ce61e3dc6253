//! Reading and updating services.

use aws_sdk_ecs::types as sdk;
use aws_smithy_types::Document;
use futures_util::FutureExt;
use futures_util::future::try_join_all;
use serde_json::Value;

use super::strategy::strategy;
use super::{Ecs, only_missing, placement, strings, timestamp};
use crate::aws::fault::{OrFault, malformed};
use crate::model::{
    ClusterArn, DefinitionArn, Deployment, DeploymentArn, Fault, HookFunction, Observed, Placement,
    RolloutState, Route, Secret, Service, ServiceArn, ServiceEvent, ServiceRevision, TagSettings,
    Tags,
};

impl Ecs {
    /// Those of the named services that are ACTIVE.
    pub async fn services(
        &self,
        cluster: &ClusterArn,
        names: &[&str],
    ) -> Result<Vec<Service>, Fault> {
        let read = async |names: &[&str]| {
            let request = self.client.describe_services().cluster(cluster.as_str());
            let request = request.include(sdk::ServiceField::Tags);
            let request = request.set_services(Some(strings(names)));
            let send = || async { request.clone().send().await.or_fault("DescribeServices") };
            let answer = self.sit_out_throttles(send).await?;
            only_missing("DescribeServices", answer.failures())?;
            let active = answer.services().iter().filter(|found| found.status() == Some("ACTIVE"));
            let read = |found| service(found).ok_or_else(|| malformed("DescribeServices"));
            active.map(read).collect::<Result<Vec<_>, _>>()
        };
        let mut services = Vec::new();
        for names in names.chunks(100) {
            let reads: Vec<_> = names.chunks(10).map(|ten| read(ten).boxed()).collect();
            services.extend(try_join_all(reads).await?.into_iter().flatten());
        }
        Ok(services)
    }

    /// The ARN of each of a cluster's services.
    pub async fn list_services(&self, cluster: &ClusterArn) -> Result<Vec<String>, Fault> {
        let request = self.client.list_services().cluster(cluster.as_str()).max_results(100);
        request.into_paginator().items().send().try_collect().await.or_fault("ListServices")
    }

    pub async fn all_services(&self, cluster: &ClusterArn) -> Result<Vec<Service>, Fault> {
        let arns = self.list_services(cluster).await?;
        self.services(cluster, &arns.iter().map(String::as_str).collect::<Vec<_>>()).await
    }

    /// The service as the update left it. Unlike a read, this is never stale. With no `definition`,
    /// it keeps the one that it has.
    pub async fn update_service(
        &self,
        cluster: &ClusterArn,
        arn: &ServiceArn,
        definition: Option<&DefinitionArn>,
        force: bool,
    ) -> Result<Service, Fault> {
        let request = self.once.update_service().cluster(cluster.as_str()).service(arn.as_str());
        let request = request.set_task_definition(definition.map(ToString::to_string));
        let answer = request.set_force_new_deployment(force.then_some(true)).send().await;
        let answer = answer.or_fault("UpdateService")?;
        answer.service().and_then(service).ok_or_else(|| malformed("UpdateService"))
    }

    pub async fn service_revision(&self, arn: &str) -> Observed<ServiceRevision> {
        let request = self.client.describe_service_revisions().service_revision_arns(arn);
        let answer = request.send().await.or_fault("DescribeServiceRevisions")?;
        only_missing("DescribeServiceRevisions", answer.failures())?;
        Ok(answer.service_revisions().first().and_then(|revision| {
            Some(ServiceRevision {
                cluster: revision.cluster_arn()?.into(),
                definition: revision.task_definition()?.into(),
                processor: revision
                    .overrides()
                    .and_then(|it| it.runtime_platform()?.cpu_architecture.clone()),
                placement: placement::borrowed(
                    revision.network_configuration(),
                    revision.launch_type(),
                    revision.capacity_provider_strategy(),
                    revision.platform_version(),
                    revision.volume_configurations(),
                ),
            })
        }))
    }
}

pub(super) fn service(service: &sdk::Service) -> Option<Service> {
    let deployments = service.deployments().iter().map(|found| deployment(found, service));
    let primary = service.deployments().iter().find(|found| found.status() == Some("PRIMARY"));
    let constraints = service.placement_constraints().iter().filter_map(|c| c.expression.clone());
    let latest = service.events().iter().rev().max_by_key(|event| event.created_at);

    let connect = primary.and_then(sdk::Deployment::service_connect_configuration);
    // An Express Mode service names its task definition only in its deployments.
    let definition = service.task_definition().or_else(|| primary?.task_definition());
    let borrowed = placement::borrowed(
        service.network_configuration().or_else(|| primary?.network_configuration()),
        service.launch_type(),
        service.capacity_provider_strategy(),
        service.platform_version(),
        primary.map(sdk::Deployment::volume_configurations).unwrap_or_default(),
    );
    Some(Service {
        arn: service.service_arn()?.into(),
        definition: definition.map(DefinitionArn::from),
        controller: service.deployment_controller().map_or("ECS", |c| c.r#type.as_str()).to_owned(),
        is_daemon: service.scheduling_strategy() == Some(&sdk::SchedulingStrategy::Daemon),
        desired: service.desired_count.unsigned_abs(),
        running: service.running_count.unsigned_abs(),
        is_express: service.resource_management_type() == Some(&sdk::ResourceManagementType::Ecs),
        constraints: constraints.collect(),
        news: latest.and_then(|event| event.message.clone()),
        obstacle: obstacle(service),
        placement: Placement { tag_settings: tag_settings(service), ..borrowed },
        task_tags: task_tags(service),
        strategy: service.deployment_configuration().map(strategy).unwrap_or_default(),
        routes: routes(service, connect),
        uses_service_connect: connect.is_some_and(|connect| connect.enabled),
        has_exec: service.enable_execute_command,
        hook_functions: hook_functions(service),
        current_deployment: service.current_service_deployment().map(DeploymentArn::from),
        deployments: deployments.collect::<Option<_>>()?,
        revisions: service
            .current_service_revisions()
            .iter()
            .filter_map(|it| it.arn.clone())
            .collect(),
    })
}

fn obstacle(service: &sdk::Service) -> Option<ServiceEvent> {
    let events = service.events().iter().filter_map(|event| {
        let message = event.message()?;
        let is_obstacle =
            ["unable to place", "failed to launch"].iter().any(|words| message.contains(words));
        let at = timestamp(event.created_at()).filter(|_| is_obstacle)?;
        Some(ServiceEvent { at, message: message.to_owned() })
    });
    events.max_by_key(|event| event.at)
}

fn routes(
    service: &sdk::Service,
    connect: Option<&sdk::ServiceConnectConfiguration>,
) -> Vec<Route> {
    let balancers = service.load_balancers().iter().filter_map(|it| {
        Some(Route::LoadBalancer { container: it.container_name.clone()?, port: it.container_port })
    });
    let registries = service.service_registries().iter().filter_map(|it| {
        Some(Route::Registry { container: it.container_name.clone()?, port: it.container_port })
    });
    let named = connect
        .filter(|it| it.enabled)
        .into_iter()
        .flat_map(sdk::ServiceConnectConfiguration::services);
    let named = named.map(|it| Route::ServiceConnect { port_name: it.port_name.clone() });
    balancers.chain(registries).chain(named).collect()
}

/// CloudFormation gives a hook's details as JSON text.
fn details(document: Option<&Document>) -> Secret {
    Secret::new(match document {
        Some(Document::String(text)) => text.clone(),
        Some(document) => json_of(document).to_string(),
        None => String::new(),
    })
}

fn json_of(document: &Document) -> Value {
    match document {
        Document::Object(fields) => {
            fields.iter().map(|(key, it)| (key.clone(), json_of(it))).collect()
        }
        Document::Array(items) => items.iter().map(json_of).collect(),
        Document::Number(number) => number.to_f64_lossy().to_string().into(),
        Document::String(text) => text.as_str().into(),
        Document::Bool(value) => (*value).into(),
        Document::Null => Value::Null,
    }
}

fn hook_functions(service: &sdk::Service) -> Vec<HookFunction> {
    let hooks = service
        .deployment_configuration()
        .map(sdk::DeploymentConfiguration::lifecycle_hooks)
        .unwrap_or_default();
    let function = |hook: &sdk::DeploymentLifecycleHook| {
        // A function's ARN has its name in the seventh field, and may have a qualifier after that.
        let name = hook.hook_target_arn()?.split(':').nth(6)?.into();
        let stages = hook.lifecycle_stages().iter().map(ToString::to_string).collect();
        Some(HookFunction { name, stages, details: details(hook.hook_details()) })
    };
    hooks.iter().filter_map(function).collect()
}

fn tag_settings(service: &sdk::Service) -> Option<TagSettings> {
    let settings = TagSettings {
        managed: service.enable_ecs_managed_tags,
        from_definition: service.propagate_tags() == Some(&sdk::PropagateTags::TaskDefinition),
    };
    (settings != TagSettings::default()).then_some(settings)
}

fn task_tags(service: &sdk::Service) -> Tags {
    let passes_on = service.propagate_tags() == Some(&sdk::PropagateTags::Service);
    let tags = service.tags().iter().filter(|_| passes_on);
    let tags =
        tags.filter_map(|tag| Some((tag.key.clone()?, tag.value.clone().unwrap_or_default())));
    // Tags under `aws:` are AWS's own, and ECS refuses them from anybody else.
    Tags(tags.filter(|(key, _)| !key.starts_with("aws:")).collect())
}

fn deployment(deployment: &sdk::Deployment, service: &sdk::Service) -> Option<Deployment> {
    let (alone, primary) =
        (service.deployments().len() == 1, deployment.status() == Some("PRIMARY"));
    // A new deployment's own count can begin at 0.
    let desired = deployment.desired_count.max(if primary { service.desired_count } else { 0 });
    let rollout = match deployment.rollout_state() {
        Some(sdk::DeploymentRolloutState::Completed) => RolloutState::Completed,
        Some(sdk::DeploymentRolloutState::Failed) => RolloutState::Failed(
            deployment.rollout_state_reason().unwrap_or("no reason given").into(),
        ),
        // Behind a Classic Load Balancer ECS gives no state, so the counts must tell.
        None if alone && deployment.running_count >= deployment.desired_count => {
            RolloutState::Completed
        }
        _ => RolloutState::InProgress,
    };
    let created_at = timestamp(deployment.created_at()).unwrap_or_default();
    Some(Deployment {
        id: deployment.id()?.to_owned(),
        primary,
        definition: deployment.task_definition()?.into(),
        rollout,
        desired: desired.unsigned_abs(),
        running: deployment.running_count.unsigned_abs(),
        failed_tasks: deployment.failed_tasks.unsigned_abs(),
        created_at,
        updated_at: timestamp(deployment.updated_at()).unwrap_or(created_at),
    })
}
