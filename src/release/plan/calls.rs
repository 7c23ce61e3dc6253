//! The calls that the planner can ask for, and the results that it must record.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::model::{
    DefinitionArn, DeploymentArn, Error, Fault, Launched, Sending, Service, TaskArn,
};
use crate::release::record::{Changes, Registered, Wanted, Work};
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

    /// ECS's record of the service's latest deployment.
    ReadRecord {
        service: usize,
    },
    /// Whether the release that this deployment's hook has asked for is queued behind this one.
    ReadHook(DeploymentArn),
    /// The log of a task that made a deployment fail.
    ReadServiceLogs,
    /// For the values to hide, in what ECS says of a task.
    ReadDefinition(DefinitionArn),
    FindOldTasks,
    Prepare,
    /// Moves a restart ahead of the releases that it need not wait for.
    GoAhead,
    /// Reads what the restarts that have gone ahead of the release did.
    CatchUp,
    /// Looks at the steps' loose tags once more.
    InspectTags,
    /// Gives these families their revisions.
    Register(Vec<usize>),
    /// Works out how a release that has failed undoes its own changes.
    FindWayBack,
    RunTask {
        step: usize,
        attempt: u32,
        send: Sending,
    },
    StopTask {
        task: TaskArn,
        why: &'static str,
    },
    StopDeployment {
        service: usize,
        arn: DeploymentArn,
    },
    /// Updates these services, all at once.
    UpdateServices(BTreeMap<usize, Sending>),
    /// Sends each callback a heartbeat, or its answer.
    Notify,
}

/// The result of a call that changes something. A read can be repeated after a conflict in the
/// table, but this cannot, so it is kept until it has been stored.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CallResult {
    Prepared(Result<Box<Prepared>, Error>),
    /// `at` is that of the changes which the families are in.
    Registered {
        at: Timestamp,
        results: Vec<(usize, Registering)>,
    },

    WayBack(Result<WayBack, Error>),
    Launched {
        step: usize,
        attempt: u32,
        send: Sending,
        result: Result<Launched, Fault>,
    },
    /// Each service, with its send and its answer.
    Updated(Vec<(usize, Sending, Result<Service, Fault>)>),
    /// `at` is that of the changes which the service is in.
    Stopped {
        at: Timestamp,
        service: usize,
        arn: DeploymentArn,
    },
    Notified(Delivery),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Prepared {
    pub work: Work,
    pub fingerprints: Vec<String>,
}

/// What came of asking for one revision.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Registering {
    /// With what was registered in place of what was wanted, if somebody had overtaken that.
    Done(Registered, Option<Wanted>),
    /// It had no effect, and can be tried again.
    Postponed,
    Unanswered,
    Refused(Error),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WayBack {
    pub changes: Changes,
    pub warnings: Vec<String>,
}
