//! A host as it is stored, with one slot for each daemon.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::drain::Drain;
use super::record::Daemon;
use super::spec::Pace;
use crate::model::{HostArn, HostStatus, InstanceId, READ_LAG, TaskArn, elapsed};

/// One exit can be bad luck. This many in a row is a verdict.
const FAILURES_TO_GIVE_UP: u32 = 3;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostRecord {
    pub arn: HostArn,
    pub instance_id: Option<InstanceId>,
    pub status: HostStatus,
    pub disconnected_since: Option<Timestamp>,
    /// ECS's version when the status or the connection last changed. An older sighting is ignored.
    pub version: i64,
    pub missing_since: Option<Timestamp>,
    /// Whether it should have the ready attribute.
    pub ready: bool,
    /// The deadlines of the invocations that may yet set the attribute.
    pub markers: Vec<Timestamp>,
    /// Whether it matches each daemon's filter, by the filter's id.
    pub fits: BTreeMap<String, bool>,
    pub drain: Option<Drain>,
    pub slots: BTreeMap<String, Slot>,
    pub wake_at: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Slot {
    pub state: SlotState,
    /// The id of the revision that it has, or was last to get.
    pub revision: String,
    /// Whether a task here has ever become ready or failed.
    pub tried: bool,
    /// Since when it has lacked a ready task of this revision.
    pub down_since: Option<Timestamp>,
    /// Tasks in a row that ended before they had run for long.
    pub failures: u32,
    /// Starts in a row that ECS refused, or never got.
    pub refusals: u32,
    pub problem: Option<Problem>,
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

impl HostRecord {
    pub fn new(arn: HostArn) -> Self {
        Self {
            arn,
            instance_id: None,
            status: HostStatus::Joining,
            disconnected_since: None,
            version: 0,
            missing_since: None,
            ready: false,
            markers: Vec::new(),
            fits: BTreeMap::new(),
            drain: None,
            slots: BTreeMap::new(),
            wake_at: None,
        }
    }

    /// The name that people know it by.
    pub fn label(&self) -> &str {
        self.instance_id.as_ref().map_or(self.arn.name(), InstanceId::as_str)
    }

    /// Whether it should have daemons.
    pub fn is_active(&self) -> bool {
        self.status == HostStatus::Active && self.drain.is_none()
    }

    /// Whether `daemon` is for this host. `None` until ECS has said.
    pub fn suits(&self, daemon: &Daemon) -> Option<bool> {
        daemon.filter.as_ref().map_or(Some(true), |filter| self.fits.get(&filter.id).copied())
    }

    /// Whether ECS can start and stop tasks on it now.
    pub fn is_reachable(&self) -> bool {
        self.is_active() && self.disconnected_since.is_none()
    }

    /// A daemon that `daemon` waits for here.
    pub fn unmet_need<'a>(&self, daemon: &'a Daemon) -> Option<&'a String> {
        daemon.needs.iter().find(|need| self.slots.get(*need).is_some_and(|slot| !slot.is_ready()))
    }

    /// Names the daemons that may still have a task here.
    pub fn daemons_left(&self) -> Vec<String> {
        let left = self.slots.iter().filter(|(_, slot)| slot.is_taken());
        left.map(|(name, _)| format!("the daemon {name}")).collect()
    }

    /// The slot for `daemon`, where the host should have one.
    pub fn desired(&self, daemon: &Daemon) -> Option<&Slot> {
        self.slots
            .get(&daemon.name)
            .filter(|_| self.is_active() && self.suits(daemon) != Some(false))
    }
}

impl Slot {
    pub fn occupant(&self) -> Option<&Occupant> {
        if let SlotState::Filled(occupant) = &self.state { Some(occupant) } else { None }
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
        let grace = if self.awaits_first_answer() { 2 * READ_LAG } else { Duration::ZERO };
        let overdue = |since| elapsed(since, now) >= Duration::from(pace.ready_timeout) + grace;
        self.failures >= FAILURES_TO_GIVE_UP || self.down_since.is_some_and(overdue)
    }

    /// The wait for a lost start says nothing of the revision, and so is not held against it. That
    /// goes for one in a row, or a rollout might never end.
    pub fn awaits_first_answer(&self) -> bool {
        matches!(self.state, SlotState::Claimed(_)) && self.refusals == 0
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
