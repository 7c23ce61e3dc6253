//! A slot: what one host has of one daemon.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Revision, Shortage, Switch, is_default};
use crate::daemon::spec::Pace;
use crate::model::{InFlight, READ_LAG, TaskArn, elapsed};

/// One exit can be bad luck. After this many in a row, the slot is stuck without waiting for
/// `ReadyTimeout`.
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
    /// The last moment at which the StartTask of its claim may have been sent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub claim_deadline: Option<InFlight>,
    /// How many of its tasks have ever failed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub restarts: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub last_failed: Option<PastTask>,
    /// The number of the last [restart request](super::RestartRequests) that came before its task.
    #[serde(default, skip_serializing_if = "is_default")]
    pub restart_request: u32,
    /// Whether it lacks a ready task because gatepost is replacing one, and not through a failure.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_being_replaced: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub shortage: Option<Shortage>,
    /// The daemon's generation when the host was last drained to make room for it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub room_sought: Option<u64>,
    /// The host's canary attribute for this daemon.
    #[serde(default, skip_serializing_if = "is_default")]
    pub canary_attribute: Switch,
}

/// What it takes to find a task's output once ECS has forgotten the task.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PastTask {
    pub arn: TaskArn,
    /// As `family:revision`.
    pub definition: String,
    /// The id of its revision.
    pub revision: String,
    /// The one that failed, if that is known.
    pub container: Option<String>,
    /// When gatepost saw that it had ended.
    pub ended_at: Option<Timestamp>,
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
    /// What it runs, as `family:revision`, once ECS has shown it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub definition: Option<String>,
    /// Whether gatepost started it in the place of a service's task.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_canary: bool,
    /// When a canary that is being handed back was first seen to be stopping.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stopping_since: Option<Timestamp>,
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
    pub fn has_settled_on(&self, revision: &Revision, pace: &Pace, now: Timestamp) -> bool {
        revision.is(&self.revision) && self.ready_for(pace.min_ready.into(), now)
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

    pub fn has_canary(&self) -> bool {
        self.occupant().is_some_and(|occupant| occupant.is_canary)
    }

    /// For a service's slot: whether gatepost has a task or an attribute here to take away.
    pub fn is_lent_to_canary(&self) -> bool {
        self.has_canary() || !self.canary_attribute.is_off()
    }

    /// Whether the host has no room for `revision`.
    pub fn is_short_of(&self, revision: &Revision) -> bool {
        self.shortage.as_ref().is_some_and(|shortage| shortage.revision == revision.id)
    }

    /// Its task, if ECS has shown it.
    pub fn current_task(&self) -> Option<PastTask> {
        self.occupant()?.as_past_task(&self.revision)
    }

    /// The task that best explains why it is not ready.
    pub fn suspect(&self) -> Option<PastTask> {
        self.last_failed.clone().filter(|_| self.failures > 0).or_else(|| self.current_task())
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
            definition: None,
            is_canary: false,
            stopping_since: None,
        }
    }

    pub fn as_past_task(&self, revision: &str) -> Option<PastTask> {
        let definition = self.definition.clone()?;
        Some(PastTask {
            arn: self.task.clone(),
            definition,
            revision: revision.to_owned(),
            container: None,
            ended_at: None,
        })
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
