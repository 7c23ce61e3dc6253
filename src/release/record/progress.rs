//! How a service's deployment is going, as it is stored: its counts, and why its tasks fail.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::TaskArn;

/// So that a record stays small. Past this many, only ECS's own count goes on rising.
const MOST_REMEMBERED: usize = 100;
/// The characters that are kept of a task's id, which is random.
const ID_ENDING: usize = 8;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    /// The deployment's id, which its tasks have as `startedBy`.
    pub deployment: String,
    pub desired: u32,
    pub running: u32,
    /// The highest count of failed tasks that ECS has given.
    pub reported_failures: u32,
    /// The tasks that have been seen to fail. Events come twice, so they are not just counted.
    seen_failures: BTreeSet<String>,
    pub stage: Option<String>,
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
    pub fn of(deployment: &str) -> Self {
        Self { deployment: deployment.to_owned(), ..Self::default() }
    }

    pub fn note_failure(&mut self, task: &TaskArn) {
        if self.seen_failures.len() < MOST_REMEMBERED {
            self.seen_failures.insert(task.name().chars().rev().take(ID_ENDING).collect());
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
