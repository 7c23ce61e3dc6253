//! A release as it is stored: what was asked, what is intended, and what has been learned.

#[cfg(test)]
pub mod example;
mod kind;
pub mod migrate;
mod progress;
mod registration;
mod step;
mod target;
mod wanted;
mod work;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use kind::{Deploy, Extent, Kind, LockSource, Policy, Retreat, Rollback};
pub use progress::{FailedTask, Problem, Progress};
pub use registration::{IfOvertaken, Purpose, Registered, Registration, RegistrationState};
pub use step::{Attempt, Identity, Labelled, Lingering, Outcome, Run, Step, StepState, Verdict};
pub use target::{
    Before, Binding, IfMoved, Obstruction, Replaced, Restarted, Setback, Target, TargetState,
};
pub use wanted::{Planned, Wanted};
pub use work::{Changes, Undoing, Work};

pub use super::spec::Phase;
use super::spec::ReleaseSpec;
use crate::api::{ReleaseKind, Wait};
use crate::model::{
    Author, ClusterArn, Code, Environment, Fault, Inspections, Launch, Provenance, ReleaseId,
    ServiceArn, Via,
};
use crate::waiters::Waiters;

pub const STARTED_BY_PREFIX: &str = "gatepost/release/";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Release {
    pub id: ReleaseId,
    pub kind: Kind,
    #[serde(default, skip_serializing_if = "Author::is_empty")]
    pub author: Author,
    #[serde(default, skip_serializing_if = "Via::is_empty")]
    pub via: Via,
    /// A run may take none.
    pub lock: Option<String>,
    pub cluster: ClusterArn,
    pub accepted_at: Timestamp,
    pub deadline: Timestamp,
    pub work: Work,

    pub unprepared: Option<Unprepared>,
    /// Those that it has yet to leave.
    pub queues: Vec<QueueId>,
    pub place: Place,
    #[serde(rename = "audience")]
    pub waiters: Waiters,
    pub ending: Option<Ending>,
    /// The fault that holds the release up.
    pub trouble: Option<Trouble>,
    pub waits_for: Option<Wait>,
    pub wake_at: Option<Timestamp>,
    /// The sequence number of its last event.
    #[serde(default)]
    pub sequence: u64,
}

/// What must be done for a release before its first step.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Unprepared {
    /// Others were ahead of it, so it is resolved again when its turn comes.
    Unresolved {
        /// Less its `Definitions`, which are stored apart.
        spec: Box<ReleaseSpec>,
        /// The families of those.
        given: Vec<String>,
        /// As they were when it was accepted.
        inspections: Inspections,
    },
    /// Its steps' copies are to be registered, and these given definitions tried on ECS.
    Uncopied(Vec<Planned>),
    /// A restart that has had to wait is worked out again, with these images as they were.
    Restart(Inspections),
}

/// Something that takes one release at a time.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum QueueId {
    Lock(String),
    Service {
        cluster: ClusterArn,
        name: String,
    },
    /// A digest of a step's cluster, image and command, for releases that name no lock.
    Step(String),
    /// No release joins this one. It holds only the freeze of the whole cluster.
    Cluster(ClusterArn),
}

/// Where a release stands in its queues.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Place {
    Behind(ReleaseId, QueueId),
    Holder,
    /// A rollback is in its queues only to hold back the releases that come after it.
    Beside,
    /// A run that takes no lock, until its task has stopped.
    Alone,
    /// It has left them all, or as a stack's rollback was never in any.
    Outside,
}

impl QueueId {
    /// The name of the lock for a release that neither states nor remembers one.
    pub fn default_lock(cluster: &ClusterArn, family: &str) -> String {
        format!("{}/{family}", cluster.name())
    }

    pub fn service(cluster: &ClusterArn, name: &str) -> Self {
        Self::Service { cluster: cluster.clone(), name: name.to_owned() }
    }
}

impl std::fmt::Display for QueueId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Lock(name) => write!(f, "the lock {name}"),
            Self::Service { name, .. } => write!(f, "the service {name}"),
            Self::Step(_) => f.write_str("the right to run the same step"),
            Self::Cluster(cluster) => write!(f, "the cluster {}", cluster.name()),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ending {
    pub at: Timestamp,
    pub failure: Option<Failure>,
    /// Whether a running step is stopped. If not, it is left to end.
    pub stops_step: bool,
    /// Whether it has been counted in the metrics. An ended release opens again if a waiter joins
    /// late, and must not be counted twice.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub counted: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    pub code: Code,
    /// One clause, such as "step migrate exited with 1".
    pub what: String,
    /// Whole sentences.
    pub details: Vec<String>,
    pub log_tail: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trouble {
    pub fault: Fault,
    pub since: Timestamp,
}

impl Release {
    /// One that nobody waits for yet, and that is in no queue.
    pub fn new(
        kind: Kind,
        lock: Option<String>,
        cluster: ClusterArn,
        work: Work,
        now: Timestamp,
        deadline: Timestamp,
    ) -> Self {
        Self {
            id: ReleaseId::generate(now),
            kind,
            author: Author::default(),
            via: Via::default(),
            lock,
            cluster,
            accepted_at: now,
            deadline,

            work,
            unprepared: None,
            queues: Vec::new(),
            place: Place::Outside,
            waiters: Waiters::default(),
            ending: None,
            trouble: None,
            waits_for: None,
            wake_at: None,
            sequence: 0,
        }
    }

    pub fn kind(&self) -> ReleaseKind {
        match self.kind {
            Kind::Deploy(_) => ReleaseKind::Deploy,
            Kind::Rollback(_) => ReleaseKind::Rollback,
            Kind::Run { .. } => ReleaseKind::Run,
            Kind::Restart => ReleaseKind::Restart,
        }
    }

    pub fn deploy(&self) -> Option<&Deploy> {
        if let Kind::Deploy(deploy) = &self.kind { Some(deploy) } else { None }
    }

    pub fn deploy_mut(&mut self) -> Option<&mut Deploy> {
        if let Kind::Deploy(deploy) = &mut self.kind { Some(deploy) } else { None }
    }

    pub fn rollback(&self) -> Option<&Rollback> {
        if let Kind::Rollback(rollback) = &self.kind { Some(rollback) } else { None }
    }

    pub fn policy(&self) -> Policy {
        self.deploy().map(|deploy| deploy.policy).unwrap_or_default()
    }

    pub fn version(&self) -> Option<&String> {
        self.deploy()?.version.as_ref()
    }

    pub fn provenance(&self) -> Option<&Provenance> {
        self.deploy()?.provenance.as_ref()
    }

    /// The service whose deployment hook asked for it.
    pub fn gated(&self) -> Option<&ServiceArn> {
        self.deploy()?.gated.as_ref()
    }

    pub fn retreat(&self) -> Option<&Retreat> {
        self.deploy()?.retreat.as_ref()
    }

    /// Whether all that it does from now on is to put services and families back.
    pub fn is_going_back(&self) -> bool {
        self.rollback().is_some() || self.retreat().is_some()
    }

    /// What it set out to change, even if it has turned to rolling that back.
    pub fn intended(&self) -> &Changes {
        self.retreat().and_then(|it| it.abandoned.as_ref()).unwrap_or(&self.work.changes)
    }

    /// What it changes in rolling itself back.
    pub fn way_back(&self) -> Option<&Changes> {
        self.retreat()?.abandoned.as_ref().map(|_| &self.work.changes)
    }

    /// What it set out to change, and then what it changes in rolling that back.
    pub fn legs(&self) -> impl Iterator<Item = &Changes> {
        [self.intended()].into_iter().chain(self.way_back())
    }

    /// How it puts `service` back itself, if it does.
    pub fn own_rollback_of(&self, service: &ServiceArn) -> Option<&Target> {
        self.way_back()?.services.iter().find(|target| target.arn == *service)
    }

    /// Each of its updates, on the way there and on the way back.
    pub fn targets(&self) -> impl Iterator<Item = &Target> {
        self.way_back().into_iter().chain([self.intended()]).flat_map(|it| &it.services)
    }

    /// The services that it deploys, gates or runs on.
    pub fn subjects(&self) -> impl Iterator<Item = &ServiceArn> {
        let runs_on =
            if let Kind::Run { service, .. } = &self.kind { service.as_ref() } else { None };
        self.intended().services.iter().map(|target| &target.arn).chain(self.gated()).chain(runs_on)
    }

    /// Whether it need not wait for an ended release that only finishes a check or an `After` step.
    pub fn is_in_a_hurry(&self) -> bool {
        self.policy().supersedes && self.work.steps.is_empty()
    }

    /// Whether a restart of its services must wait for it: from its first change until its `After`
    /// steps begin, or until it has left them.
    pub fn holds_up_restarts(&self) -> bool {
        let is_after = |step: &Step| step.phase == Phase::After && step.state != StepState::Pending;
        let is_winding_up = self.is_in_progress() && self.work.steps.iter().any(is_after);
        self.deploy().is_none() || (self.intended().have_begun() && !is_winding_up)
    }

    /// Whether it has yet to end.
    pub fn is_in_progress(&self) -> bool {
        self.ending.is_none()
    }

    pub fn failure(&self) -> Option<&Failure> {
        self.ending.as_ref()?.failure.as_ref()
    }

    /// Whether the controller still has work to do for it. After its end, a release stays open
    /// until it has left its lock and answered its waiters.
    pub fn is_open(&self) -> bool {
        self.is_in_progress() || self.place != Place::Outside || self.waiters.is_owed_answer()
    }

    /// The step whose unknown outcome blocks the lock.
    pub fn unknown_step(&self) -> Option<&Step> {
        self.work.steps.iter().find(|step| step.verdict() == Some(Verdict::Unknown))
    }

    /// Whether its lock stays held until somebody calls `ResolveStep`.
    pub fn blocks_its_lock(&self) -> bool {
        let is_stuck = self.work.steps.iter().any(Step::is_stuck);
        self.lock.is_some() && (self.unknown_step().is_some() || is_stuck)
    }

    /// Ends the release, unless it has ended. The first ending stands. One that has been rolling
    /// itself back fails even without `failure`.
    pub fn end(&mut self, failure: Option<Failure>, now: Timestamp) -> &mut Ending {
        self.unprepared = None;
        self.waits_for.take_if(|_| self.ending.is_none());
        // These steps will never run. Without their variables, even a record at the table's limit
        // has room for its ending.
        for step in self.work.steps.iter_mut().filter(|step| step.state == StepState::Pending) {
            step.overrides.environment = Environment::default();
        }
        let retreat = self.deploy_mut().and_then(|deploy| deploy.retreat.as_mut());
        let failure = match (retreat.and_then(|retreat| retreat.cause.take()), failure) {
            (Some(cause), Some(Failure { code, what, .. })) => {
                let what = format!("{}; its rollback was cut short, since {what}", cause.what);
                Some(Failure { code, what, ..cause })
            }
            (cause, failure) => cause.or(failure),
        };
        self.ending.get_or_insert(Ending { at: now, failure, stops_step: false, counted: false })
    }

    pub fn started_by(&self, step: usize, attempt: u32) -> String {
        format!("{STARTED_BY_PREFIX}{}/{step}/{attempt}", self.id)
    }

    /// The request for one attempt, and its client token. Both come from the record alone, so a
    /// replay is the same to the letter.
    pub fn launch(&self, index: usize, attempt: u32) -> (Launch, String) {
        let step = &self.work.steps[index];
        let mut placement = self.work.placement.clone();
        placement.network.take_if(|_| !step.awsvpc);
        placement.volume.clone_from(&step.volume);
        let launch = Launch {
            cluster: self.cluster.clone(),
            definition: step.runs().clone(),
            started_by: self.started_by(index, attempt),
            overrides: Some(step.overrides.clone()),
            placement,
            tags: self.work.tags.clone(),
        };
        (launch, format!("{}-{index}-{attempt}", self.id))
    }
}

impl Failure {
    pub fn new(code: Code, what: impl Into<String>) -> Self {
        Self { code, what: what.into(), details: Vec::new(), log_tail: Vec::new() }
    }
}
