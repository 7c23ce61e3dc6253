//! Services, their revisions and their deployments.

mod calls;
mod configuration;
mod history;
mod history_calls;
mod hook;
mod journal;
mod revision;
mod rollout;
mod scheduler;
mod stages;
mod traffic;
mod view;

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use self::configuration::Configuration;
use self::history::Record;
pub use self::hook::{HookCall, HookCalls, HookKey};
use self::journal::Journal;
use self::revision::Revision;
use self::traffic::Traffic;
use crate::World;
use crate::ecs::definition::Overrides;
use crate::ecs::index::Filter;
use crate::ecs::plan::Plan;
use crate::ecs::tags::{Tag, Tagging};
use crate::ecs::task::{Status, Task};
use crate::ids::{Id, arn};

#[derive(Clone)]
#[expect(clippy::struct_excessive_bools, reason = "independent settings of a service")]
pub struct Service {
    name: ServiceName,
    strategy: Strategy,
    controller: Controller,
    desired_count: usize,
    configuration: Configuration,
    tags: Vec<Tag>,
    tagging: Tagging,
    pub primary: Deployment,
    /// The `ACTIVE` deployments, newest first. They go when the primary one completes.
    outgoing: Vec<Deployment>,
    /// Oldest first.
    records: Vec<Record>,
    /// A run of its scheduler is on the way.
    awake: bool,
    /// It is `DRAINING` while it has tasks, and then `INACTIVE`.
    pub deleted: bool,
    /// ECS manages its resources, as it does for an Express Mode service.
    pub express: bool,
    /// `enableExecuteCommand`. A change reaches only the tasks of later deployments.
    has_exec: bool,
    /// The processor that ECS has chosen for its tasks, whatever their definition says.
    pub processor: Option<String>,
    traffic: Traffic,
    /// When the old tasks go, after an early success.
    cleans_up_at: Option<Timestamp>,
    journal: Journal,
    created_at: Timestamp,
}

impl Service {
    pub fn is_daemon(&self) -> bool {
        self.strategy == Strategy::Daemon
    }

    pub fn make_express(&mut self) {
        self.express = true;
        self.configuration = Configuration::of_express_mode().or(&self.configuration);
    }

    /// Whether old tasks stay beside the new ones, instead of making way for them.
    fn keeps_old_tasks(&self, now: Timestamp) -> bool {
        let Some(record) = self.open_record() else {
            return self.cleans_up_at.is_some_and(|at| now < at);
        };
        let settings = &record.configuration;
        let defers = settings.early_success().is_some_and(|it| {
            it.source_service_revision_cleanup == configuration::Cleanup::Deferred
        });
        record.rollback.is_none()
            && (defers || (settings.shifts_traffic() && record.stage != Stage::CleanUp))
    }

    /// The primary deployment first.
    fn deployments(&self) -> impl Iterator<Item = &Deployment> {
        std::iter::once(&self.primary).chain(&self.outgoing)
    }
}

#[derive(Clone)]
struct ServiceName {
    id: Id,
    cluster: String,
    service: String,
}

impl ServiceName {
    fn path(&self) -> String {
        format!("{}/{}", self.cluster, self.service)
    }

    fn arn(&self) -> String {
        arn("service", self.path())
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "UPPERCASE")]
enum Strategy {
    #[default]
    Replica,
    Daemon,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(tag = "type", rename_all = "SCREAMING_SNAKE_CASE")]
enum Controller {
    #[default]
    Ecs,
    CodeDeploy,
    External,
}

#[derive(Clone)]
pub struct Deployment {
    /// Such as `ecs-svc/123`; also the `startedBy` of its tasks.
    id: String,
    pub revision: Arc<Revision>,
    plan: Arc<Plan>,
    state: RolloutState,
    reason: String,
    failed_tasks: usize,
    /// It has been `COMPLETED` at some time, so a rollback may return to it.
    proven: bool,
    created_at: Timestamp,
    updated_at: Timestamp,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
enum RolloutState {
    InProgress,
    Completed,
    Failed,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
enum Stage {
    PreScaleUp,
    ScaleUp,
    PostScaleUp,
    TestTrafficShift,
    PostTestTrafficShift,
    ProductionTrafficShift,
    PostProductionTrafficShift,
    BakeTime,
    CleanUp,
}

impl Deployment {
    fn owns(&self, task: &Task) -> bool {
        Arc::ptr_eq(&self.plan, &task.plan)
    }
}

impl World {
    fn new_deployment(
        &mut self,
        name: &ServiceName,
        revision: Arc<Revision>,
        has_exec: bool,
    ) -> Deployment {
        let id = format!("ecs-svc/{}", self.ids.issue().digits());
        let plan = Plan {
            cluster: name.cluster.clone(),
            definition: Arc::clone(&revision.definition),
            capacity: revision.capacity.clone(),
            overrides: Overrides::default(),
            needs: Overrides::default().needs(&revision.definition.spec),
            volume: revision.volume.clone(),
            group: format!("service:{}", name.service),
            started_by: Some(id.clone()),
            service: Some(name.id),
            pins: Some(revision.pins.clone()),
            tags: Vec::new(),
            tagging: Tagging::default(),
            has_exec,
        };
        Deployment {
            reason: format!("ECS deployment {id} in progress."),
            id,
            revision,
            plan: Arc::new(plan),
            state: RolloutState::InProgress,
            failed_tasks: 0,
            proven: false,
            created_at: self.clock.now,
            updated_at: self.clock.now,
        }
    }

    /// The tags of a task that is launched now.
    pub fn tags_for(&self, plan: &Plan) -> Vec<Tag> {
        let Some(service) = plan.service.map(|id| &self.services[&id]) else {
            return plan.tagging.tags_for(plan, None);
        };
        service.tagging.tags_for(plan, Some((&service.name.service, &service.tags)))
    }

    fn service_status(&self, service: &Service, moment: Timestamp) -> &'static str {
        if !service.deleted {
            "ACTIVE"
        } else if self.tasks_of(service, moment).iter().any(|task| task.status < Status::Stopping) {
            "DRAINING"
        } else {
            "INACTIVE"
        }
    }

    /// The service's tasks that had not stopped at `moment`.
    fn tasks_of(&self, service: &Service, moment: Timestamp) -> Vec<&Task> {
        let ids = self.clusters[&service.name.cluster].tasks.get(&Filter::Service(service.name.id));
        ids.iter()
            .filter_map(|id| self.tasks[id].at(moment))
            .filter(|task| task.status != Status::Stopped)
            .collect()
    }
}
