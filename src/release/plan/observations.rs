//! What one reconcile has read so far. The planner knows nothing else but the stored release.

use std::collections::BTreeMap;

use super::calls::{Call, CallResult};
use crate::model::{
    Definition, DefinitionArn, DeploymentArn, DeploymentStatus, Fault, Inspections, Observed,
    Service, ServiceArn, ServiceDeployment, Task, TaskArn,
};
use crate::output::Tail;
use crate::release::passes::Evidence;
use crate::release::queue::QueueMap;
use crate::release::record::Changes;

#[derive(Clone, Debug, Default)]
pub struct Observations {
    pub queues: QueueMap,
    /// Tasks as events told of them.
    pub events: Vec<Task>,
    /// Whether this reconcile comes before its wake-up, because of an event.
    pub is_early: bool,
    pub a_deployment_ended: bool,
    pub result: Option<CallResult>,
    /// Every call of this reconcile, so that none is repeated.
    pub made: Vec<Call>,
    /// The last fault of any call.
    pub fault: Option<Fault>,
    /// Set once the waiters have been notified, to whether the release had ended by then.
    pub notified: Option<bool>,
    /// What ECS said of each deployment that waits for the release.
    pub gates: BTreeMap<DeploymentArn, DeploymentStatus>,
    pub passes: BTreeMap<usize, Evidence>,
    pub tasks: BTreeMap<TaskArn, Observed<Task>>,
    pub found: Option<Task>,
    pub tail: Option<Tail>,
    /// Those that are ACTIVE.
    pub services: Option<BTreeMap<ServiceArn, Service>>,
    /// Some of each service's tasks.
    pub service_tasks: BTreeMap<usize, Vec<Task>>,
    pub stopped_tasks: BTreeMap<usize, Vec<Task>>,
    /// Of the steps' loose tags.
    pub tags: Option<Inspections>,
    pub records: BTreeMap<usize, ServiceDeployment>,
    /// The deployments whose hooks wait for this release.
    pub held_hooks: Vec<DeploymentArn>,
    pub definitions: BTreeMap<DefinitionArn, Definition>,
    pub has_old_tasks: Option<bool>,
    /// The release's changes, with what restarts have done since they were worked out.
    pub caught_up: Option<Changes>,
}

impl Observations {
    /// `None` if the services have not been read, or this one is no longer active.
    pub fn service(&self, arn: &ServiceArn) -> Option<&Service> {
        self.services.as_ref()?.get(arn)
    }

    /// The newest known state of a task, from a read or an event.
    pub fn task(&self, arn: &TaskArn) -> Option<&Task> {
        let read = self.tasks.get(arn).and_then(|read| read.as_ref().ok()?.as_ref());
        let events = self.events.iter().filter(|task| task.arn == *arn);
        Task::freshest(read, events.max_by_key(|task| task.version))
    }
}
