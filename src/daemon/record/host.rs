//! A host as it is stored, with one slot for each daemon.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Daemon, Drain, Problem, Slot, SlotState};
use crate::model::{HostArn, HostStatus, InstanceId, elapsed};

/// Healthy agents drop their connection for a moment several times an hour.
const BRIEF_DISCONNECT: Duration = Duration::from_mins(2);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostRecord {
    pub arn: HostArn,
    pub instance_id: Option<InstanceId>,
    pub status: HostStatus,
    pub disconnected_since: Option<Timestamp>,
    /// ECS's version when the status or the connection last changed. An older event or read is
    /// ignored.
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

    /// What is wrong with `daemon` here. A task that is merely on its way up is no problem.
    pub fn problem(&self, daemon: &Daemon, now: Timestamp) -> Option<Problem> {
        let slot = self.desired(daemon)?;
        let cut_off = self
            .disconnected_since
            .filter(|since| !slot.is_ready() || elapsed(*since, now) >= BRIEF_DISCONNECT);
        if let Some(since) = cut_off {
            return Some(Problem { reason: "its ECS agent is disconnected".into(), since });
        }
        if slot.problem.is_some() {
            return slot.problem.clone();
        }
        let since = slot.down_since.filter(|_| slot.is_stuck(&daemon.pace, now))?;
        let reason = match (&slot.state, self.unmet_need(daemon)) {
            (SlotState::Filled(occupant), _) if occupant.stopping || occupant.stop.is_some() => {
                "its task has not stopped".into()
            }
            (SlotState::Filled(_), _) => {
                format!("its task was not ready within {}", daemon.pace.ready_timeout)
            }
            (_, Some(need)) => format!("it waits for {need}"),
            _ if self.suits(daemon).is_none() => "ECS has not said whether the host matches".into(),
            (_, None) => match daemon.service.as_ref().map(|service| &service.obstacle) {
                Some(Some(obstacle)) => {
                    format!("its service has started no task here; ECS says: {obstacle}")
                }
                Some(None) => "its service has started no task here".into(),
                None => "it has no task".into(),
            },
        };
        Some(Problem { reason, since })
    }
}
