//! `DescribeTasks`, `ListTasks` and `StopTask`.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Status, StopCode, Task};
use crate::clock::History;
use crate::ecs::capacity::LaunchType;
use crate::ecs::cluster::Cluster;
use crate::ecs::index::Filter;
use crate::ecs::tags::Include;
use crate::error::{ApiError, Reply, require, require_batch};
use crate::ids::Id;
use crate::json::{Style, found_or_missing, object};
use crate::page::Paging;
use crate::{Caller, Surprise, World};

#[derive(Deserialize)]
pub struct DescribeTasks {
    cluster: Option<String>,
    tasks: Vec<String>,
    #[serde(default)]
    include: Include,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ListTasks {
    cluster: Option<String>,
    container_instance: Option<String>,
    family: Option<String>,
    service_name: Option<String>,
    started_by: Option<String>,
    launch_type: Option<LaunchType>,
    desired_status: Option<String>,
    #[serde(flatten)]
    paging: Paging,
}

#[derive(Deserialize)]
pub struct StopTask {
    cluster: Option<String>,
    task: String,
    reason: Option<String>,
}

impl World {
    pub(super) fn task_in(&self, cluster: &Cluster, id_or_arn: &str) -> Option<&History<Task>> {
        Id::parse(id_or_arn)
            .filter(|id| cluster.tasks.get(&Filter::All).contains(id))
            .map(|id| &self.tasks[&id])
    }

    pub fn describe_tasks(&self, request: &DescribeTasks, caller: Caller) -> Reply {
        let cluster = self.cluster(request.cluster.as_deref())?;
        require_batch("tasks", &request.tasks, 100)?;
        Ok(found_or_missing("tasks", &request.tasks, |name| {
            let task = self.task_in(cluster, name)?.at(caller.sees)?;
            let mut view = task.view(Style::Reply, &self.options);
            view["tags"] =
                json!(request.include.tags(if task.untagged { &[] } else { &task.tags }));
            if task
                .stopped_at
                .zip(self.options.deleted_after)
                .is_some_and(|(at, after)| at + after <= caller.sees)
            {
                view["lastStatus"] = Value::from("DELETED");
            }
            Some(view)
        }))
    }

    pub fn list_tasks(&self, request: &ListTasks, caller: Caller) -> Reply {
        let cluster = self.cluster(request.cluster.as_deref())?;
        let mut sets: Vec<_> = self
            .filters(cluster, request)?
            .iter()
            .map(|filter| cluster.tasks.get(filter))
            .collect();
        sets.sort_by_key(|set| set.len());
        let narrowest = sets.first().copied().unwrap_or(cluster.tasks.get(&Filter::All));
        let desired = request.desired_status.as_deref().unwrap_or(Status::Running.name());
        let tasks = (narrowest.range(request.paging.rest()?))
            .filter(|id| sets.iter().all(|set| set.contains(id)))
            .filter_map(|id| self.tasks[id].at(caller.sees))
            .filter(|task| task.desired_status() == desired)
            .filter(|task| task.status != Status::Stopped || self.options.lists_stopped_tasks)
            .filter(|task| {
                request.launch_type.is_none_or(|wanted| task.plan.capacity.launch_type == wanted)
            });
        let (arns, token) =
            request.paging.cut(self.options.page_size, tasks.map(|task| (task.id, task.arn())))?;
        Ok(object(json!({"taskArns": arns, "nextToken": token})))
    }

    fn filters(&self, cluster: &Cluster, request: &ListTasks) -> Result<Vec<Filter>, ApiError> {
        let mut filters = Vec::from_iter(request.family.clone().map(Filter::Family));
        if let Some(name) = &request.container_instance {
            let unknown = || ApiError::invalid("Referenced container instance was not found.");
            filters.push(Filter::Host(self.host_in(cluster, name).ok_or_else(unknown)?.id));
        }
        if let Some(name) = &request.service_name {
            filters.push(Filter::Service(self.service_id(Some(&cluster.name), name)?));
        }
        if let Some(started_by) = &request.started_by {
            let status_is_fine =
                request.desired_status.is_none() || self.options.started_by_with_desired_status;
            let alone = filters.is_empty() && request.launch_type.is_none() && status_is_fine;
            require(alone, "cannot specify startedBy with other arguments")?;
            filters.push(Filter::StartedBy(started_by.clone()));
        }
        Ok(filters)
    }

    pub fn stop_task(&mut self, request: StopTask) -> Reply {
        let cluster = self.cluster(request.cluster.as_deref())?;
        let unknown = || ApiError::invalid("The referenced task was not found.");
        let id = self.task_in(cluster, &request.task).ok_or_else(unknown)?.id;
        let reason = request.reason.unwrap_or_else(|| "Task stopped by user".to_owned());
        self.task_mut(id).untagged = true;
        let is_disguised = self.surprises.contains(&Surprise::StopLooksLikeExit);
        let code =
            if is_disguised { StopCode::EssentialContainerExited } else { StopCode::UserInitiated };
        self.stop(id, code, &reason);
        Ok(json!({"task": self.tasks[&id].view(Style::Reply, &self.options)}))
    }
}
