//! How a service's deployment is going, as it is stored: its counts, and why its tasks fail.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::deployment::Pace;
use crate::model::{Task, TaskArn};

/// So that a record stays small. Past this many, only ECS's own count goes on rising.
const MOST_REMEMBERED: usize = 100;
/// The characters that are kept of a task's id, which is random.
const ID_ENDING: usize = 8;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    /// The deployment's id, which its tasks have as `startedBy`.
    pub deployment: String,
    /// Set if the deployment was under way before this release. Tasks from before then do not
    /// count, or a retry after a fix would fail for the last release's failures.
    counts_from: Option<Timestamp>,
    pub desired: u32,
    pub running: u32,
    /// The tasks of earlier deployments that still run.
    #[serde(default)]
    pub outgoing: u32,
    /// The highest count of failed tasks that ECS has given.
    pub reported_failures: u32,
    /// The tasks that have been seen to fail. An event can come twice, so a plain count would be
    /// too high.
    seen_failures: BTreeSet<String>,
    pub stage: Option<String>,
    #[serde(default)]
    pub pace: Pace,
    /// The limit on failed tasks that stands in for a circuit breaker, if the service has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub own_limit: Option<u32>,
    pub problem: Option<Problem>,
    /// When the deployment was found to have failed.
    pub failed_at: Option<Timestamp>,
    /// Whether the deployment is over, and there is no more to learn of it.
    pub is_final: bool,
}

/// Why the latest new task stopped, or could not be placed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Problem {
    pub text: String,
    /// By ECS's clock: when the task was created, or found no place.
    pub at: Timestamp,
    /// False while ECS has said that a container exited, and has yet to say which and how.
    pub is_complete: bool,
    pub task: Option<FailedTask>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FailedTask {
    pub arn: TaskArn,
    /// The container whose log is most likely to show the cause.
    pub container: String,
}

impl Progress {
    pub fn new(deployment: &str, counts_from: Option<Timestamp>) -> Self {
        Self { deployment: deployment.to_owned(), counts_from, ..Self::default() }
    }

    pub fn note_failure(&mut self, task: &Task) {
        if self.seen_failures.len() < MOST_REMEMBERED && task.created_at >= self.counts_from {
            self.seen_failures.insert(task.arn.name().chars().rev().take(ID_ENDING).collect());
        }
    }

    pub fn note_reported_failures(&mut self, count: u32) {
        if self.counts_from.is_none() {
            self.reported_failures = self.reported_failures.max(count);
        }
    }

    pub fn failed_tasks(&self) -> u32 {
        self.reported_failures.max(self.seen_failures.len().try_into().unwrap_or(u32::MAX))
    }

    /// Whether ECS has counted a failure that has not been seen, or has more to say of one.
    pub fn lacks_an_explanation(&self) -> bool {
        self.reported_failures as usize > self.seen_failures.len()
            || self.problem.as_ref().is_some_and(|problem| !problem.is_complete)
    }
}
