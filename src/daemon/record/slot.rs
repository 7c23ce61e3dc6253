//! A slot: what one host has of one daemon.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::daemon::spec::Pace;
use crate::model::{READ_LAG, TaskArn, elapsed};

/// One exit can be bad luck. This many in a row is a verdict.
const FAILURES_TO_GIVE_UP: u32 = 3;
/// The most that ECS's transient faults add to `ReadyTimeout`, so that every rollout ends.
const MAX_GRACE: Duration = Duration::from_mins(15);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Slot {
    pub state: SlotState,
    /// The id of the revision that it has, or was last to get.
    pub revision: String,
    /// Whether a task here has ever become ready or failed.
    pub tried: bool,
    /// Since when it has lacked a ready task of this revision. `ReadyTimeout` counts from here, so
    /// it begins again after a wait that is not the revision's fault: that before its first start,
    /// and that for one lost start.
    pub down_since: Option<Timestamp>,
    /// The time of the next try after the last of ECS's transient faults. The wait until then says
    /// nothing of the revision.
    #[serde(rename = "excused_until", default, skip_serializing_if = "Option::is_none")]
    pub grace_until: Option<Timestamp>,
    /// Tasks in a row that ended before they had run for long.
    pub failures: u32,
    /// Starts in a row that ECS refused, or never got.
    pub refusals: u32,
    pub problem: Option<Problem>,
    /// The daemon's `retries` when this slot was last reconciled. When that rises, the slot forgets
    /// its failures.
    #[serde(default)]
    pub retries: u32,
    /// The ids of its last few tasks, which a stale read may still show as running.
    pub ended: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum SlotState {
    #[default]
    Vacant,
    BackingOff(Timestamp),
    /// A StartTask was recorded at this time, and has no answer.
    Claimed(Timestamp),
    Filled(Occupant),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Occupant {
    pub task: TaskArn,
    pub since: Timestamp,
    pub ready_since: Option<Timestamp>,
    /// ECS's version when it last became ready or began to stop.
    pub version: i64,
    pub missing_since: Option<Timestamp>,
    /// Whether ECS has been seen to be stopping it.
    pub stopping: bool,
    pub stop: Option<Stop>,
    /// The id of its EBS volume.
    pub volume: Option<String>,
}

/// Why gatepost stops a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stop {
    Unhealthy,
    Outdated,
    Unwanted,
    Duplicate,
    Drained,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Problem {
    pub reason: String,
    pub since: Timestamp,
}

impl Slot {
    pub fn occupant(&self) -> Option<&Occupant> {
        if let SlotState::Filled(occupant) = &self.state { Some(occupant) } else { None }
    }

    pub fn claimed_at(&self) -> Option<Timestamp> {
        if let SlotState::Claimed(at) = self.state { Some(at) } else { None }
    }

    /// Whether it has, or may have, a task.
    pub fn is_taken(&self) -> bool {
        matches!(self.state, SlotState::Claimed(_) | SlotState::Filled(_))
    }

    pub fn is_ready(&self) -> bool {
        self.ready_for(Duration::ZERO, Timestamp::MAX)
    }

    pub fn ready_for(&self, time: Duration, now: Timestamp) -> bool {
        self.occupant()
            .and_then(|occupant| occupant.ready_since)
            .is_some_and(|since| elapsed(since, now) >= time)
    }

    /// Whether it counts as updated to `revision`.
    pub fn has_settled_on(&self, revision: &str, pace: &Pace, now: Timestamp) -> bool {
        self.revision == revision && self.ready_for(pace.min_ready.into(), now)
    }

    /// Whether it has had its chance to become ready and stay so.
    pub fn is_stuck(&self, pace: &Pace, now: Timestamp) -> bool {
        let for_faults = self.down_since.zip(self.grace_until).map(|(from, to)| elapsed(from, to));
        self.is_late(pace, for_faults.unwrap_or_default().min(MAX_GRACE), now)
    }

    /// Whether it has been without a ready task for too long, whoever's fault that is.
    pub fn is_uncovered(&self, pace: &Pace, now: Timestamp) -> bool {
        !self.is_ready() && self.is_late(pace, Duration::ZERO, now)
    }

    fn is_late(&self, pace: &Pace, for_faults: Duration, now: Timestamp) -> bool {
        let grace =
            for_faults + if self.awaits_first_answer() { 2 * READ_LAG } else { Duration::ZERO };
        let overdue = |since| elapsed(since, now) >= Duration::from(pace.ready_timeout) + grace;
        self.failures >= FAILURES_TO_GIVE_UP || self.down_since.is_some_and(overdue)
    }

    /// Whether its StartTask has no answer yet. That wait is not held against the revision, but
    /// only for the first start in a row that is lost, or a rollout might never end.
    pub fn awaits_first_answer(&self) -> bool {
        self.claimed_at().is_some() && self.refusals == 0
    }

    /// Whether `task` is the one that it has.
    pub fn holds(&self, task: &TaskArn) -> bool {
        self.occupant().is_some_and(|occupant| occupant.task == *task)
    }

    /// Whether `task` is one that it had, whatever a stale read may say.
    pub fn has_outlived(&self, task: &TaskArn) -> bool {
        self.ended.iter().any(|id| id == task.name())
    }

    /// Whether it has a task that gatepost has decided to stop.
    pub fn is_to_be_stopped(&self) -> bool {
        self.occupant().is_some_and(|occupant| occupant.stop.is_some())
    }

    pub fn report(&mut self, reason: String, now: Timestamp) {
        let since = self.problem.as_ref().map_or(now, |problem| problem.since);
        self.problem = Some(Problem { reason, since });
    }
}

impl Occupant {
    pub fn new(task: TaskArn, now: Timestamp) -> Self {
        Self {
            task,
            since: now,
            ready_since: None,
            version: 0,
            missing_since: None,
            stopping: false,
            stop: None,
            volume: None,
        }
    }
}

impl Stop {
    /// ECS shows this as the task's stop reason.
    pub fn reason(self) -> &'static str {
        match self {
            Self::Unhealthy => "gatepost: the daemon failed its health check",
            Self::Outdated => "gatepost: the daemon is being replaced",
            Self::Unwanted => "gatepost: the daemon is no longer wanted here",
            Self::Drained => "gatepost: the host is draining",
            Self::Duplicate => "gatepost: the host has another task of this daemon",
        }
    }
}
