//! What one host needs: tasks started and stopped, and its ready attribute.

use std::time::Duration;

use jiff::Timestamp;

use crate::daemon::observe::Seen;
use crate::daemon::record::{Daemon, Phase};
use crate::daemon::slot::{HostRecord, Slot, SlotState, Stop};
use crate::model::{HostStatus, READ_LAG, TaskArn, TaskStatus, elapsed, poll_at, settled};

/// The record is stored first. Then the attribute is removed, tasks are stopped, tasks are started,
/// and the attribute is set, in that order.
#[derive(Debug, PartialEq, Eq)]
pub struct Plan {
    /// `None` once the host has left the cluster.
    pub record: Option<HostRecord>,
    pub mark: Option<bool>,
    pub stops: Vec<(TaskArn, Stop)>,
    /// The daemons to start, each claimed in the record.
    pub starts: Vec<String>,
    pub recheck_at: Option<Timestamp>,
}

/// `deadline` is that of the invocation that will carry the plan out.
pub fn plan(
    record: &HostRecord,
    daemons: &[&Daemon],
    seen: &Seen,
    now: Timestamp,
    deadline: Timestamp,
) -> Plan {
    let mut planner = Planner {
        host: record.clone(),
        daemons,
        seen,
        now,
        plan: Plan {
            record: None,
            mark: None,
            stops: Vec::new(),
            starts: Vec::new(),
            recheck_at: None,
        },
    };
    planner.track_host();
    if planner.host.status == HostStatus::Gone {
        return planner.plan;
    }
    planner.track_slots();
    for daemon in daemons {
        if let Some(mut slot) = planner.host.slots.remove(&daemon.name) {
            planner.tend(daemon, &mut slot);
            if slot.is_taken() || !daemon.is_leaving() {
                planner.host.slots.insert(daemon.name.clone(), slot);
            }
        }
    }
    planner.mark(deadline);
    Plan { record: Some(planner.host), ..planner.plan }
}

struct Planner<'a> {
    host: HostRecord,
    daemons: &'a [&'a Daemon],
    seen: &'a Seen,
    now: Timestamp,
    plan: Plan,
}

impl Planner<'_> {
    fn track_host(&mut self) {
        let host = &mut self.host;
        host.markers.retain(|deadline| self.now < settled(*deadline));
        if self.seen.was_read && self.seen.host.is_none() {
            let since = *host.missing_since.get_or_insert(self.now);
            if elapsed(since, self.now) >= READ_LAG {
                host.status = HostStatus::Gone;
                return;
            }
            return self.recheck(poll_at(since, self.now));
        }
        let Some(seen) = self.seen.host.as_ref().filter(|seen| seen.version >= host.version) else {
            return;
        };
        host.missing_since = None;
        if (seen.status, seen.agent_connected) != (host.status, host.disconnected_since.is_none()) {
            host.version = seen.version;
        }
        host.status = seen.status;
        host.instance_id.clone_from(&seen.instance_id);
        host.disconnected_since =
            host.disconnected_since.or(Some(self.now)).filter(|_| !seen.agent_connected);
    }

    fn track_slots(&mut self) {
        let keeps_tasks = |daemon: &Daemon| {
            matches!(daemon.phase, Phase::Deleting { keep_tasks: true } | Phase::Deleted)
        };
        let tended = || self.daemons.iter().filter(|daemon| !keeps_tasks(daemon));
        self.host.slots.retain(|name, _| tended().any(|daemon| daemon.name == *name));
        for daemon in tended() {
            self.host
                .slots
                .entry(daemon.name.clone())
                .or_default()
                .track(daemon, self.seen, self.now);
        }
    }

    fn tend(&mut self, daemon: &Daemon, slot: &mut Slot) {
        match slot.state {
            SlotState::Filled(_) => {
                self.drop_duplicates(daemon, slot);
                self.tend_occupant(daemon, slot);
            }
            SlotState::Claimed(at) => self.recheck(poll_at(at, self.now)),
            SlotState::Vacant | SlotState::BackingOff(_) => self.fill(daemon, slot),
        }
        let lacking = !slot.is_ready() && self.host.is_active();
        slot.down_since = slot.down_since.or(Some(self.now)).filter(|_| lacking);
    }

    /// Only while the survivor is seen to be alive. It is in the record before the others are stopped.
    fn drop_duplicates(&mut self, daemon: &Daemon, slot: &Slot) {
        let alive = |status| matches!(status, TaskStatus::Starting | TaskStatus::Running);
        let survivor =
            slot.occupant().filter(|occupant| occupant.stop.is_none() && !occupant.stopping);
        let survivor = survivor.and_then(|occupant| self.seen.tasks.get(&occupant.task));
        if survivor.is_some_and(|task| alive(task.status)) {
            let others =
                slot.strangers(daemon, self.seen).into_iter().filter(|task| alive(task.status));
            self.plan.stops.extend(others.map(|task| (task.arn.clone(), Stop::Duplicate)));
        }
    }

    fn tend_occupant(&mut self, daemon: &Daemon, slot: &mut Slot) {
        let stop = self.reason_to_stop(daemon, slot);
        let SlotState::Filled(occupant) = &mut slot.state else { return };
        let was_read = self.seen.asked.contains_key(&occupant.task);
        if let Some(stop) = stop.filter(|_| !occupant.stopping) {
            // The attribute must be off first, and a paused invocation could still set it.
            if was_read && self.host.markers.is_empty() {
                occupant.stop.get_or_insert(stop);
                occupant.ready_since = None;
            } else {
                self.recheck(self.now + Duration::from_secs(5));
            }
        }
        if let Some(stop) = occupant.stop.filter(|_| was_read && !occupant.stopping) {
            self.plan.stops.push((occupant.task.clone(), stop));
            // Whatever the read says, since it may lag.
            if daemon.required && stop != Stop::Unwanted {
                self.plan.mark = Some(false);
            }
        }
        if let Some(since) = occupant.missing_since {
            self.recheck(poll_at(since, self.now));
        } else if occupant.ready_since.is_none() {
            // No event tells of a passing health check, so this is how readiness is learned.
            let waited = elapsed(slot.down_since.unwrap_or(self.now).max(occupant.since), self.now);
            self.recheck(
                self.now + (waited / 4).clamp(Duration::from_secs(5), Duration::from_mins(1)),
            );
        }
    }

    fn reason_to_stop(&self, daemon: &Daemon, slot: &Slot) -> Option<Stop> {
        if daemon.is_leaving() {
            return Some(Stop::Unwanted);
        }
        let outdated = slot.revision != daemon.target(&self.host.arn, &slot.revision).id;
        let down = !slot.is_ready() && (slot.failures > 0 || slot.is_stuck(&daemon.pace, self.now));
        let may_go = down || daemon.turns.contains(self.host.arn.name());
        (outdated && may_go && self.host.is_reachable()).then_some(Stop::Outdated)
    }

    fn fill(&mut self, daemon: &Daemon, slot: &mut Slot) {
        if daemon.is_leaving() || !self.host.is_active() {
            return;
        }
        let target = daemon.target(&self.host.arn, &slot.revision);
        if slot.revision != target.id {
            // Another revision starts with a clean sheet.
            let ended = std::mem::take(&mut slot.ended);
            *slot =
                Slot { revision: target.id.clone(), tried: slot.tried, ended, ..Slot::default() };
        }
        if let SlotState::BackingOff(until) = slot.state
            && self.now < until
        {
            return self.recheck(until);
        }
        if self.host.disconnected_since.is_some() || self.host.unmet_need(daemon).is_some() {
            return;
        }
        // An event alone may be from before the host left.
        if !self.seen.was_read || self.seen.host.is_none() {
            return self.recheck(self.now + Duration::from_secs(5));
        }
        slot.state = SlotState::Claimed(self.now);
        self.plan.starts.push(daemon.name.clone());
        self.recheck(poll_at(self.now, self.now));
    }

    fn mark(&mut self, deadline: Timestamp) {
        let was_ready = self.host.ready;
        let marked = self.seen.host.as_ref().map(|host| host.marked_ready);
        // A new daemon takes nothing from a ready host until it has had its first chance there.
        let satisfied = |slot: &Slot| slot.is_ready() || (was_ready && !slot.tried);
        let required = self.daemons.iter().filter(|daemon| daemon.required && !daemon.is_leaving());
        let mut slots = required.filter_map(|daemon| self.host.slots.get(&daemon.name));
        let ready = self.host.is_active() && slots.all(satisfied) && self.plan.mark != Some(false);
        self.host.ready = ready;
        // An event's view of the attribute is often older than our last change to it.
        let disagrees = marked == Some(!ready) && self.seen.was_read;
        if ready != was_ready || disagrees {
            self.plan.mark = Some(ready);
        }
        if self.plan.mark == Some(true) {
            self.host.markers.push(deadline);
        }
    }

    fn recheck(&mut self, at: Timestamp) {
        self.plan.recheck_at = Some(self.plan.recheck_at.map_or(at, |other| other.min(at)));
    }
}
