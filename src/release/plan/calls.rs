//! The calls that the planner can ask for, and the results that it must record.

use super::prepare::Prepared;
use super::publish::{Published, Revisions};
use super::record::Sending;
use crate::model::{
    Definition, DefinitionArn, DeploymentArn, Error, Fault, Launched, Service, ServiceArn, TaskArn,
};
use crate::waiters::Delivery;

/// Steps, services and families are named by their index in the release.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Call {
    ReadGates,
    ReadPasses {
        step: usize,
    },
    ReadTask(TaskArn),
    /// Looks for the task of an attempt whose RunTask was not answered.
    FindTask {
        step: usize,
        attempt: u32,
    },
    ReadLogs {
        step: usize,
    },
    ReadServices,
    ReadServiceTasks {
        service: usize,
    },
    ReadStoppedTasks {
        service: usize,
    },
    /// For the digests that ECS has fixed for a service's deployment.
    ReadDeployment {
        service: usize,
    },
    ReadStage(DeploymentArn),
    /// The log of a task that made a deployment fail.
    ReadServiceLogs,
    /// For the values to hide, in what ECS says of a task.
    ReadDefinition(DefinitionArn),
    CountOldTasks,
    Prepare,
    /// Gives these unpublished definitions their revisions.
    Register(Vec<DefinitionArn>),
    Publish {
        family: usize,
    },
    /// Finds or makes the revision that a service is put back on.
    Restore {
        service: usize,
    },
    RunTask {
        step: usize,
        attempt: u32,
        send: Sending,
    },
    StopTask {
        task: TaskArn,
        why: &'static str,
    },
    UpdateService {
        service: usize,
        send: Sending,
    },
    /// Sends each callback a heartbeat, or its answer.
    Notify,
}

/// The result of a call that changes something. A read can be repeated after a conflict in the
/// table, but this cannot, so it is kept until it has been stored.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CallResult {
    Prepared(Result<Prepared, Error>),
    Registered(Result<Revisions, Error>),
    Published { definition: DefinitionArn, result: Result<Published, Error> },
    Restored { service: ServiceArn, from: DefinitionArn, result: Result<Box<Definition>, Error> },
    Launched { step: usize, attempt: u32, send: Sending, result: Result<Launched, Fault> },
    Updated { service: usize, send: Sending, result: Result<Service, Fault> },
    Notified(Delivery),
}
