//! A step as it is stored: its task, its attempts and its outcome.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Phase, Planned};
use crate::model::{
    Attachment, Code, ContainerImages, DefinitionArn, Edits, Image, Overrides, Seconds, Sending,
    TaskArn, Volume, has_digest,
};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Step {
    pub name: String,
    pub phase: Phase,
    pub definition: Planned,
    /// What `definition` lacks for this step, and the copy that has it.
    pub edits: Edits,
    pub derived: Option<DefinitionArn>,
    pub overrides: Overrides,
    pub volume: Option<Volume>,
    pub awsvpc: bool,
    pub timeout: Seconds,
    pub state: StepState,
    /// Those of its task. Format 1 did not store them, nor `code` and `identity`.
    pub containers: Vec<String>,
    /// The images of its container, and of those that it takes volumes from.
    pub code: ContainerImages,
    pub identity: Option<Identity>,
}

/// The digests by which a step's passes are found.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    /// A digest of its name, command and environment.
    pub step: String,
    /// A digest of its whole task, if its code is pinned.
    pub task: Option<String>,
    /// A digest of all in its definition that could name a database. Absent in formats 1 and 2.
    pub database: Option<String>,
    /// A digest of its cluster, name and environment, less any variable that holds the `Version`.
    #[serde(default)]
    pub lineage: String,
    /// Set if it has `RunIfChanged`, and its image has hashes in those labels.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub labelled: Option<Labelled>,
}

/// What stays the same from one release to the next, for as long as a step has nothing new to do.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Labelled {
    /// A digest of the labels.
    pub labels: String,
    /// A digest of its whole task, but for its code and `Version`.
    pub task: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum StepState {
    Pending,
    Launching(Attempt),
    /// Attempt number `attempts` certainly never ran.
    Retrying {
        attempts: u32,
        at: Timestamp,
        reason: String,
    },
    Running(Run),
    Ended(Outcome),
}

/// One client token, and every RunTask that was to be sent with it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attempt {
    pub number: u32,
    pub since: Timestamp,
    pub sends: u32,
    pub unanswered: Vec<Sending>,
    /// When to send the request again. `None` once that could not show whether a task was started.
    pub replay_at: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Run {
    pub attempt: u32,
    pub task: TaskArn,
    pub since: Timestamp,
    pub missing_since: Option<Timestamp>,
    /// When gatepost decided that the task must stop.
    pub stopping_since: Option<Timestamp>,
    /// Whether it was still at work when its timeout came.
    pub overran: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outcome {
    pub verdict: Verdict,
    pub at: Timestamp,
    /// Follows "step NAME": "exited with 1".
    pub reason: String,
    pub task: Option<TaskArn>,
    pub exit_code: Option<i32>,
    /// ECS's stop code and reasons.
    pub stop: Option<String>,
    pub volume: Option<Attachment>,

    /// Set until its task has been seen to stop.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lingering: Option<Lingering>,
    /// A digest of the `ResolveStep` request that settled it, by which a repeat is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resolved_by: Option<String>,
}

/// A task that has yet to stop, though its step's container has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lingering {
    pub missing_since: Option<Timestamp>,
    /// It is taking far longer than any task should.
    pub is_stuck: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Verdict {
    Passed,
    Skipped,
    Failed(Code),
    Unknown,
}

impl Step {
    /// As sentences name it: "step migrate", or "check smoke".
    pub fn title(&self) -> String {
        format!("{} {}", if self.phase == Phase::Check { "check" } else { "step" }, self.name)
    }

    /// Whether it is to have a task, which needs a definition that ECS does not have yet.
    pub fn needs_copy(&self) -> bool {
        !self.is_cleared() && (!self.edits.is_empty() || !self.definition.is_registered())
    }

    /// The definition that its task is launched from.
    pub fn runs(&self) -> &DefinitionArn {
        self.derived.as_ref().unwrap_or(self.definition.arn())
    }

    pub fn image(&self) -> Option<&Image> {
        self.code.get(&self.overrides.container)
    }

    /// Whether somebody typed a digest for all of its code.
    pub fn has_typed_digests(&self) -> bool {
        !self.code.is_empty() && self.code.values().all(|image| has_digest(image.name()))
    }

    pub fn outcome(&self) -> Option<&Outcome> {
        if let StepState::Ended(outcome) = &self.state { Some(outcome) } else { None }
    }

    pub fn verdict(&self) -> Option<Verdict> {
        self.outcome().map(|outcome| outcome.verdict)
    }

    /// Whether it has passed or been skipped, so that the release may go on.
    pub fn is_cleared(&self) -> bool {
        matches!(self.verdict(), Some(Verdict::Passed | Verdict::Skipped))
    }

    /// Whether it has, or may have, a task at work.
    pub fn is_under_way(&self) -> bool {
        matches!(self.state, StepState::Launching(_) | StepState::Running(_))
    }

    /// Whether it has its verdict, but its task is long overdue to stop.
    pub fn is_stuck(&self) -> bool {
        self.outcome().and_then(|outcome| outcome.lingering).is_some_and(|it| it.is_stuck)
    }

    pub fn task(&self) -> Option<&TaskArn> {
        match &self.state {
            StepState::Running(run) => Some(&run.task),
            StepState::Ended(outcome) => outcome.task.as_ref(),
            StepState::Pending | StepState::Launching(_) | StepState::Retrying { .. } => None,
        }
    }
}

impl Outcome {
    pub fn unknown(why: &str, at: Timestamp) -> Self {
        Self::new(Verdict::Unknown, format!("has an unknown outcome: {why}"), at)
    }

    pub fn new(verdict: Verdict, reason: impl Into<String>, at: Timestamp) -> Self {
        Self {
            verdict,
            at,
            reason: reason.into(),
            task: None,
            exit_code: None,
            stop: None,
            volume: None,

            lingering: None,
            resolved_by: None,
        }
    }
}
