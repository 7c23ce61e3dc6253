//! A release as it is stored: what was asked, what is intended, and what has been learned.

mod progress;
mod publication;
mod step;
mod target;

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use progress::{FailedTask, Problem, Progress};
pub use publication::{Publication, Source};
pub use step::{Attempt, Contents, Identity, Lingering, Outcome, Run, Step, StepState, Verdict};
pub use target::{Decision, Followed, Redeploy, Target, TargetState};

use super::spec::ReleaseSpec;
use crate::model::{
    ClusterArn, Code, DefinitionArn, Environment, Fault, Images, Launch, Placement, ReleaseId,
    ServiceArn, Tags, has_digest,
};
use crate::waiters::Waiters;

pub const STARTED_BY_PREFIX: &str = "gatepost/release/";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Release {
    pub id: ReleaseId,
    pub lock: String,
    pub cluster: ClusterArn,
    pub accepted_at: Timestamp,
    pub deadline: Timestamp,
    /// Digests of its spec. A request that has one of them joins this release instead of queueing.
    pub fingerprints: Vec<String>,
    pub work: Work,
    /// The spec less its `Definitions`, kept if it must be resolved again once the release holds
    /// its lock: when it has waited for others, or needs task definitions registered.
    pub unprepared: Option<Box<ReleaseSpec>>,
    pub place: Place,
    #[serde(rename = "audience")]
    pub waiters: Waiters,
    pub ending: Option<Ending>,
    /// The fault that holds the release up.
    pub trouble: Option<Trouble>,
    pub wake_at: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Work {
    pub definition: DefinitionArn,
    pub placement: Placement,
    pub tags: Tags,
    pub version: Option<String>,
    pub rerun: bool,
    pub force: bool,
    /// In order: those before the update, then those after it.
    pub steps: Vec<Step>,
    pub services: Vec<Target>,
    #[serde(flatten)]
    pub images: Images,
    /// The families of the spec's `Definitions`, which are stored apart.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub given: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub publications: Vec<Publication>,
    /// Wherever the work names one of these, it means a copy with `images`. The copy gets its
    /// revision once the steps before the update have passed, or later if it waits for `Publish`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unpublished: Vec<DefinitionArn>,
    /// The service whose deployment hook asked for the release.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gated: Option<ServiceArn>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_failed_tasks: Option<u32>,
}

/// Where a release stands with its lock.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Place {
    Behind(ReleaseId),
    Holder,
    /// It has left the queue, or as a rollback was never in it.
    Outside,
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

/// A call that an invocation has recorded, and may send at any time up to its deadline.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sending {
    pub serial: u32,
    pub at: Timestamp,
    pub deadline: Timestamp,
}

impl Release {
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
        self.unknown_step().is_some() || self.work.steps.iter().any(Step::is_stuck)
    }

    /// Ends the release, unless it has ended. The first ending stands.
    pub fn end(&mut self, failure: Option<Failure>, now: Timestamp) -> &mut Ending {
        self.unprepared = None;
        // These steps will never run. Without their variables, even a record at the table's limit
        // has room for its ending.
        for step in self.work.steps.iter_mut().filter(|step| step.state == StepState::Pending) {
            step.overrides.environment = Environment::default();
        }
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

impl Work {
    /// Whether the release leaves the service on the revision that it has.
    pub fn keeps_revision(&self, target: &Target) -> bool {
        target.previous == target.definition && !self.unpublished.contains(&target.definition)
    }

    pub fn forces(&self, target: &Target) -> bool {
        self.force || target.decision == Some(Decision::Force)
    }

    /// Those of the release's images that the service gets, and that have no digest.
    pub fn tags_for(&self, target: &Target) -> Vec<&String> {
        let gets = |image: &&String| target.images.values().any(|own| own == *image);
        self.images.iter().filter(|image| !has_digest(image)).filter(gets).collect()
    }

    pub fn may_force(&self) -> bool {
        self.services.iter().any(|target| {
            self.force || (self.keeps_revision(target) && target.redeploy != Redeploy::Never)
        })
    }

    /// The unpublished definitions that get their revisions before the update. A family in `Publish`
    /// waits for the deployments, unless a service needs it.
    pub fn due_before_update(&self) -> Vec<DefinitionArn> {
        let is_due = |arn: &&DefinitionArn| {
            self.services.iter().any(|target| target.definition == **arn)
                || self.publications.iter().all(|it| it.family() != arn.family())
        };
        self.unpublished.iter().filter(is_due).cloned().collect()
    }

    /// Puts each new revision in the place of the definition that stood for it.
    pub fn adopt(&mut self, revisions: &BTreeMap<DefinitionArn, DefinitionArn>) {
        let mut revisions = revisions.clone();
        revisions.retain(|source, _| self.unpublished.contains(source));
        self.unpublished.retain(|source| !revisions.contains_key(source));
        let steps = self.steps.iter_mut().map(|step| &mut step.definition);
        let services = self.services.iter_mut().map(|target| &mut target.definition);
        let families = self.publications.iter_mut().map(|it| &mut it.definition);
        for definition in steps.chain(services).chain(families).chain([&mut self.definition]) {
            if let Some(revision) = revisions.get(definition) {
                definition.clone_from(revision);
            }
        }
    }
}

impl Failure {
    pub fn new(code: Code, what: impl Into<String>) -> Self {
        Self { code, what: what.into(), details: Vec::new(), log_tail: Vec::new() }
    }
}
