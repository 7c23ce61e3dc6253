//! Launching, reading and stopping tasks.

use std::collections::BTreeSet;

use aws_sdk_ecs::operation::run_task::RunTaskError;
use aws_sdk_ecs::types as sdk;

use super::{Ecs, Page, non_empty, only_missing, placement, reason, strings, timestamp, volumes};
use crate::aws::fault::{OrFault, malformed};
use crate::model::{
    ClusterArn, Container, Fault, Health, HostArn, Launch, Launched, Task, TaskArn, TaskStatus,
};

#[derive(Clone, Copy)]
pub enum TaskFilter<'a> {
    Family(&'a str),
    Host(&'a HostArn),
    Service(&'a str),
}

impl Ecs {
    /// The same `token` and launch give the same task, for an hour at least.
    pub async fn run_task(&self, launch: &Launch, token: &str) -> Result<Launched, Fault> {
        let at = &launch.placement;
        let tagging = at.tag_settings.unwrap_or_default();
        let request = self
            .once
            .run_task()
            .client_token(token)
            .cluster(launch.cluster.as_str())
            .task_definition(launch.definition.as_str())
            .started_by(&launch.started_by)
            .set_overrides(launch.overrides.as_ref().map(placement::overrides))
            .set_network_configuration(at.network.as_ref().map(placement::network))
            .set_launch_type(placement::launch_type(at.launch_type))
            .set_capacity_provider_strategy(non_empty(at.capacity.iter().map(placement::capacity)))
            .set_platform_version(at.platform_version.clone())
            .set_placement_constraints(non_empty(at.constraints.iter().map(placement::constraint)))
            .set_volume_configurations(volumes::configurations(launch.placement.volume.as_ref()))
            .set_enable_ecs_managed_tags(tagging.managed.then_some(true))
            .set_propagate_tags(
                tagging.from_definition.then_some(sdk::PropagateTags::TaskDefinition),
            )
            .set_tags(super::tags(&launch.tags));
        let answer = request.send().await;
        // The token has been used, if with a request that an upgrade has since changed.
        if let Err(error) = &answer
            && let Some(RunTaskError::ConflictException(conflict)) = error.as_service_error()
            && let Some(task) = conflict.resource_ids().first()
        {
            return Ok(Launched::Task(task.as_str().into()));
        }
        let answer = answer.or_fault("RunTask").map_err(|fault| redact(fault, launch))?;
        launched("RunTask", answer.tasks().first(), answer.failures().first())
    }

    /// Starts a task on each of up to ten hosts, and gives one answer for each.
    pub async fn start_tasks(
        &self,
        launch: &Launch,
        group: &str,
        hosts: &[HostArn],
    ) -> Vec<Result<Launched, Fault>> {
        let request = self
            .once
            .start_task()
            .cluster(launch.cluster.as_str())
            .set_container_instances(Some(strings(hosts)))
            .task_definition(launch.definition.as_str())
            .started_by(&launch.started_by)
            .group(group)
            .set_overrides(launch.overrides.as_ref().map(placement::overrides))
            .set_network_configuration(launch.placement.network.as_ref().map(placement::network))
            .set_volume_configurations(volumes::configurations(launch.placement.volume.as_ref()))
            .set_tags(super::tags(&launch.tags));
        let answer = request.send().await.or_fault("StartTask").map_err(|f| redact(f, launch));
        let for_host = |host: &HostArn| {
            let answer = answer.as_ref().map_err(Fault::clone)?;
            let is_here = |arn: Option<&str>| arn.is_some_and(|arn| arn.ends_with(host.name()));
            let task = answer.tasks().iter().find(|task| is_here(task.container_instance_arn()));
            let failure = answer.failures().iter().find(|failure| is_here(failure.arn()));
            launched("StartTask", task, failure)
        };
        hosts.iter().map(for_host).collect()
    }

    pub async fn stop_task(
        &self,
        cluster: &ClusterArn,
        task: &TaskArn,
        why: &str,
    ) -> Result<(), Fault> {
        let request = self.client.stop_task().cluster(cluster.as_str()).task(task.as_str());
        request.reason(why).send().await.or_fault("StopTask").map(drop)
    }

    /// The tasks that ECS knows. One that is left out may be too new to show, or long stopped.
    pub async fn tasks(&self, cluster: &ClusterArn, arns: &[TaskArn]) -> Result<Vec<Task>, Fault> {
        let mut tasks = Vec::new();
        for arns in arns.chunks(100) {
            self.pacer.turn().await;
            let request = self.client.describe_tasks().cluster(cluster.as_str());
            let answer = request.set_tasks(Some(strings(arns))).send().await;
            let answer = answer.or_fault("DescribeTasks")?;
            only_missing("DescribeTasks", answer.failures())?;
            for found in answer.tasks() {
                tasks.push(task(cluster, found).ok_or_else(|| malformed("DescribeTasks"))?);
            }
        }
        Ok(tasks)
    }

    /// Tasks that are meant to run or, with `stopping`, those that are not. A task that is shutting
    /// down is in the second list only.
    async fn task_page(
        &self,
        cluster: &ClusterArn,
        filter: TaskFilter<'_>,
        stopping: bool,
        token: Option<String>,
    ) -> Result<Page<TaskArn>, Fault> {
        self.pacer.turn().await;
        let request = self.client.list_tasks().cluster(cluster.as_str()).set_next_token(token);
        let request = request.set_desired_status(stopping.then_some(sdk::DesiredStatus::Stopped));
        let request = match filter {
            TaskFilter::Family(family) => request.family(family),
            TaskFilter::Host(host) => request.container_instance(host.as_str()),
            TaskFilter::Service(name) => request.service_name(name),
        };
        let answer = request.send().await.or_fault("ListTasks")?;
        let items = answer.task_arns().iter().map(|arn| arn.as_str().into()).collect();
        Ok(Page { items, next: answer.next_token })
    }

    pub async fn list_tasks(
        &self,
        cluster: &ClusterArn,
        filter: TaskFilter<'_>,
        stopping: bool,
    ) -> Result<Vec<TaskArn>, Fault> {
        self.list_first_tasks(cluster, filter, stopping, usize::MAX).await
    }

    async fn list_first_tasks(
        &self,
        cluster: &ClusterArn,
        filter: TaskFilter<'_>,
        stopping: bool,
        most: usize,
    ) -> Result<Vec<TaskArn>, Fault> {
        let mut page = self.task_page(cluster, filter, stopping, None).await?;
        let mut arns = page.items;
        while page.next.is_some() && arns.len() < most {
            page = self.task_page(cluster, filter, stopping, page.next).await?;
            arns.append(&mut page.items);
        }
        arns.truncate(most);
        Ok(arns)
    }

    /// Some of the tasks that a service means to run: as many as one listing gives.
    pub async fn sample_tasks(
        &self,
        cluster: &ClusterArn,
        service: &str,
    ) -> Result<Vec<Task>, Fault> {
        let page = self.task_page(cluster, TaskFilter::Service(service), false, None).await?;
        self.tasks(cluster, &page.items).await
    }

    /// The tasks of a service that are stopping or have stopped: 300 at most, since a large service
    /// leaves thousands behind.
    pub async fn stopped_tasks(
        &self,
        cluster: &ClusterArn,
        service: &str,
    ) -> Result<Vec<Task>, Fault> {
        let arns = self.list_first_tasks(cluster, TaskFilter::Service(service), true, 300).await?;
        self.tasks(cluster, &arns).await
    }

    /// Up to 300 of a service's running tasks, and as many that have stopped.
    pub async fn recent_tasks(
        &self,
        cluster: &ClusterArn,
        service: &str,
    ) -> Result<Vec<Task>, Fault> {
        let mut arns = BTreeSet::new();
        for stopping in [false, true] {
            let filter = TaskFilter::Service(service);
            arns.extend(self.list_first_tasks(cluster, filter, stopping, 300).await?);
        }
        self.tasks(cluster, &Vec::from_iter(arns)).await
    }

    /// Every matching task that ECS still lists, running or not.
    pub async fn list_all_tasks(
        &self,
        cluster: &ClusterArn,
        filter: TaskFilter<'_>,
    ) -> Result<Vec<TaskArn>, Fault> {
        // In this order, so that a task that begins to stop meanwhile is in at least one list.
        let mut arns = self.list_tasks(cluster, filter, false).await?;
        arns.extend(self.list_tasks(cluster, filter, true).await?);
        arns.sort();
        arns.dedup();
        Ok(arns)
    }

    pub async fn find_tasks(
        &self,
        cluster: &ClusterArn,
        filter: TaskFilter<'_>,
    ) -> Result<Vec<Task>, Fault> {
        self.tasks(cluster, &self.list_all_tasks(cluster, filter).await?).await
    }
}

fn launched(
    operation: &str,
    task: Option<&sdk::Task>,
    failure: Option<&sdk::Failure>,
) -> Result<Launched, Fault> {
    match (task.and_then(sdk::Task::task_arn), failure) {
        (Some(task), _) => Ok(Launched::Task(task.into())),
        (None, Some(failure)) => Ok(Launched::Refused(reason(failure))),
        (None, None) => Err(malformed(operation)),
    }
}

fn redact(fault: Fault, launch: &Launch) -> Fault {
    match &launch.overrides {
        Some(overrides) => fault.redacted(|text| overrides.environment.redact(text)),
        None => fault,
    }
}

fn task(cluster: &ClusterArn, task: &sdk::Task) -> Option<Task> {
    let containers = task.containers().iter().map(|container| Container {
        name: container.name().unwrap_or_default().to_owned(),
        is_stopped: container.last_status() == Some("STOPPED"),
        exit_code: container.exit_code,
        reason: container.reason.clone(),
        runtime_id: container.runtime_id.clone(),
        exec_agent: task.enable_execute_command.then(|| {
            let mut agents = container.managed_agents().iter();
            let own = agents.find(|it| it.name == Some(sdk::ManagedAgentName::ExecuteCommandAgent));
            own.and_then(|it| it.last_status.clone()).unwrap_or_else(|| "PENDING".into())
        }),
        digest: container.image_digest.clone(),
    });
    Some(Task {
        arn: task.task_arn()?.into(),
        cluster: cluster.clone(),
        definition: task.task_definition_arn().unwrap_or_default().into(),
        host: task.container_instance_arn().map(HostArn::from),
        group: task.group().unwrap_or_default().to_owned(),
        started_by: task.started_by().unwrap_or_default().to_owned(),
        status: TaskStatus::of(task.last_status()?, task.desired_status().unwrap_or_default()),
        health: match task.health_status() {
            Some(sdk::HealthStatus::Healthy) => Health::Healthy,
            Some(sdk::HealthStatus::Unhealthy) => Health::Unhealthy,
            _ => Health::Unknown,
        },
        stop_code: task.stop_code().map(|code| code.as_str().to_owned()),
        stop_reason: task.stopped_reason.clone(),
        created_at: timestamp(task.created_at()),
        started_at: timestamp(task.started_at()),
        stopped_at: timestamp(task.stopped_at()),
        containers: containers.collect(),
        volume: volumes::attachment(task),
        version: task.version,
    })
}
