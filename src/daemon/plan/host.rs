//! What one host needs: tasks started and stopped, its status and its ready attribute.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;

use crate::daemon::observations::Observations;
use crate::daemon::record::{Daemon, HostRecord, Phase, Slot, SlotState, Stop, daemon_of_task};
use crate::model::{HostStatus, InFlight, READ_LAG, TaskArn, TaskStatus, elapsed, poll_at};
use crate::resource::Resource;

/// The record is stored first. Then the status is set, the ready attribute is removed, canary
/// attributes are changed, tasks are stopped, tasks are started, and the ready attribute is set.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Plan {
    /// `None` once the host has left the cluster.
    pub record: Option<HostRecord>,
    pub draining: Option<bool>,
    /// As `draining`, for `MakeRoom`. The record waits for this call's answer.
    pub draining_for_room: Option<bool>,
    /// Whether this plan ends the host's drain.
    pub drained: bool,
    /// Whether to set or to remove the ready attribute.
    pub mark: Option<bool>,
    /// Whether to set or to remove the canary attribute, for each of these daemons.
    pub canary_marks: Vec<(String, bool)>,
    pub stops: Vec<(TaskArn, Stop)>,
    /// The daemons to start, each claimed in the record.
    pub starts: Vec<String>,
    pub waits: BTreeSet<Wait>,
    /// Whether the host waits for the review to count it.
    pub needs_review: bool,
    pub recheck_at: Option<Timestamp>,
}

/// Why a host is not yet as it should be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Wait {
    /// For a read of the host or of a task.
    Read,
    /// For a StartTask's answer, or its task.
    Answer,
    Backoff,
    Need,
    Agent,
    /// For ECS to say whether the host matches.
    Match,
    /// For a task to become ready, or to stop.
    Readiness,
    /// For a call that may yet set the attribute.
    Attribute,
    Service,
    Apps,
    Daemons,
    Reactivation,
    /// For a host to pass from a service to a canary, or back.
    Canary,
    /// For apps to leave a host that is too full.
    Room,
}

impl Plan {
    /// Whether it does anything that a stale record could make wrong.
    pub fn acts(&self) -> bool {
        !(self.starts.is_empty() && self.stops.is_empty() && self.canary_marks.is_empty())
            || self.draining.or(self.draining_for_room).is_some()
    }
}

/// `deadline` is that of the invocation that will carry the plan out.
pub fn plan(
    record: &HostRecord,
    daemons: &[&Daemon],
    observed: &Observations,
    now: Timestamp,
    deadline: Timestamp,
) -> Plan {
    let mut planner =
        Planner { host: record.clone(), daemons, observed, now, deadline, plan: Plan::default() };
    planner.track_host();
    if planner.host.status == HostStatus::Gone {
        return planner.plan;
    }
    planner.track_slots();
    planner.track_drain(record.status);
    planner.await_apps();
    planner.plan_room();
    let for_host = planner.plan.recheck_at;
    for daemon in daemons {
        if let Some(mut slot) = planner.host.slots.remove(&daemon.name) {
            planner.plan_slot(daemon, &mut slot);
            if slot.is_taken() || !slot.canary_attribute.is_off() || planner.wants(daemon) {
                planner.host.slots.insert(daemon.name.clone(), slot);
            }
        }
    }
    if planner.host.drain.is_some() {
        // Only the drain says when to look again, and not the slots. Otherwise a task that never
        // stops would be polled for ever after the drain is over.
        planner.plan.recheck_at = for_host;
        if let Some((wait, at)) = planner.await_daemons() {
            planner.recheck(wait, at);
        }
    }
    planner.plan_ready_attribute();
    Plan { record: Some(planner.host), ..planner.plan }
}

pub(super) struct Planner<'a> {
    pub host: HostRecord,
    pub daemons: &'a [&'a Daemon],
    pub observed: &'a Observations,
    pub now: Timestamp,
    pub deadline: Timestamp,
    pub plan: Plan,
}

impl Planner<'_> {
    fn track_host(&mut self) {
        let host = &mut self.host;
        host.markers.retain(|marker| marker.may_arrive(self.now));
        host.fits.extend(self.observed.fits.clone());
        let filters = || self.daemons.iter().filter_map(|daemon| daemon.filter.as_ref());
        host.fits.retain(|id, _| filters().any(|filter| filter.id == *id));
        if let Some(details) = &self.observed.details {
            host.platform.clone_from(&details.platform);
        }
        host.is_managed = self.observed.is_managed.or(host.is_managed);
        if self.observed.was_read && self.observed.host.is_none() {
            let since = *host.missing_since.get_or_insert(self.now);
            if elapsed(since, self.now) >= READ_LAG {
                host.status = HostStatus::Gone;
                return;
            }
            return self.recheck(Wait::Read, poll_at(since, self.now));
        }
        let Some(observed) =
            self.observed.host.as_ref().filter(|observed| observed.version >= host.version)
        else {
            return;
        };
        host.missing_since = None;
        if (observed.status, observed.agent_connected)
            != (host.status, host.disconnected_since.is_none())
        {
            host.version = observed.version;
        }
        host.status = observed.status;
        host.instance_id.clone_from(&observed.instance_id);
        if host.disconnected_since.is_some() && observed.agent_connected {
            // No service could start a task here meanwhile, so `ReadyTimeout` begins again.
            for daemon in self.daemons.iter().filter(|daemon| daemon.service.is_some()) {
                host.slots.entry(daemon.name.clone()).and_modify(|slot| slot.down_since = None);
            }
        }
        host.disconnected_since =
            host.disconnected_since.or(Some(self.now)).filter(|_| !observed.agent_connected);
    }

    fn track_slots(&mut self) {
        let keeps_tasks = |daemon: &Daemon| {
            matches!(daemon.phase, Phase::Deleting { keep_tasks: true } | Phase::Deleted)
        };
        let mut slots = std::mem::take(&mut self.host.slots);
        for daemon in self.daemons {
            let slot = slots.remove(&daemon.name);
            // A service's tasks are always kept. A canary is not, and nor is its attribute.
            let has_canary = slot.as_ref().is_some_and(Slot::is_lent_to_canary);
            if has_canary || !keeps_tasks(daemon) {
                let mut slot = slot.unwrap_or_default();
                slot.track(daemon, self.host.arn.name(), self.observed, self.now);
                self.host.slots.insert(daemon.name.clone(), slot);
            }
        }
    }

    /// Whether this host should have `daemon`. Until ECS has said whether it matches, it is taken
    /// to.
    pub(super) fn wants(&self, daemon: &Daemon) -> bool {
        !daemon.is_leaving() && self.host.suits(daemon) != Some(false)
    }

    fn plan_slot(&mut self, daemon: &Daemon, slot: &mut Slot) {
        match slot.state {
            _ if daemon.service.is_some() => self.plan_service_slot(daemon, slot),
            SlotState::Filled(_) => {
                self.drop_duplicates(daemon, slot);
                self.plan_occupant(daemon, slot, self.reason_to_stop(daemon, slot));
            }
            SlotState::Claimed(at) => self.recheck(Wait::Answer, poll_at(at, self.now)),
            SlotState::Vacant | SlotState::BackingOff(_) => self.fill(daemon, slot),
        }
        // No task can start while the host makes room, so `ReadyTimeout` does not run.
        let lacking = !slot.is_ready() && self.host.is_active() && self.host.room_drain.is_none();
        slot.down_since = slot.down_since.or(Some(self.now)).filter(|_| lacking);
    }

    /// Stops every task of `daemon` but the one in `slot`, and only while that one is seen to be
    /// alive. The record names it first, so two reconciles cannot stop each other's choice.
    pub(super) fn drop_duplicates(&mut self, daemon: &Daemon, slot: &Slot) {
        let alive = |status| matches!(status, TaskStatus::Starting | TaskStatus::Running);
        let survivor =
            slot.occupant().filter(|occupant| occupant.stop.is_none() && !occupant.stopping);
        let survivor = survivor.and_then(|occupant| self.observed.tasks.get(&occupant.task));
        if survivor.is_some_and(|task| alive(task.status)) {
            let others = slot
                .unrecorded_tasks(daemon, self.observed)
                .into_iter()
                .filter(|task| alive(task.status) && daemon_of_task(task).is_some());
            self.plan.stops.extend(others.map(|task| (task.arn.clone(), Stop::Duplicate)));
        }
    }

    /// Stops the task in `slot` if there is a reason to, and says when to look at it again.
    pub(super) fn plan_occupant(&mut self, daemon: &Daemon, slot: &mut Slot, stop: Option<Stop>) {
        let is_spared = self.host.is_spared(daemon, slot, self.now);
        let SlotState::Filled(occupant) = &mut slot.state else { return };
        let was_read = self.observed.asked.contains_key(&occupant.task);
        if let Some(stop) = stop.filter(|_| !occupant.stopping) {
            // The attribute must be off first, and a paused invocation could still set it.
            if was_read && (stop != Stop::Outdated || self.host.markers.is_empty()) {
                occupant.stop.get_or_insert(stop);
                slot.is_being_replaced |= occupant.ready_since.take().is_some();
            } else {
                let wait = if was_read { Wait::Attribute } else { Wait::Read };
                self.recheck(wait, self.now + Duration::from_secs(5));
            }
        }
        if let Some(stop) = occupant.stop.filter(|_| was_read && !occupant.stopping) {
            self.plan.stops.push((occupant.task.clone(), stop));
            // The attribute is removed even if the read shows none, since the read may lag.
            if daemon.required && !is_spared && matches!(stop, Stop::Outdated | Stop::Unhealthy) {
                self.plan.mark = Some(false);
            }
        }
        if let Some(since) = occupant.missing_since {
            self.recheck(Wait::Read, poll_at(since, self.now));
        } else if occupant.ready_since.is_none() {
            // ECS sends no event when a task becomes healthy, so readiness is learned by polling.
            let since = slot.down_since.unwrap_or(self.now).max(occupant.since);
            self.poll_since(Wait::Readiness, since);
        }
    }

    /// The longer that `slot` has lacked a ready task, the less often it is polled.
    pub(super) fn poll_slot(&mut self, wait: Wait, slot: &Slot) {
        self.poll_since(wait, slot.down_since.unwrap_or(self.now));
    }

    fn poll_since(&mut self, wait: Wait, since: Timestamp) {
        let pause = elapsed(since, self.now) / 4;
        self.recheck(wait, self.now + pause.clamp(Duration::from_secs(5), Duration::from_mins(1)));
    }

    pub(super) fn reason_to_stop(&self, daemon: &Daemon, slot: &Slot) -> Option<Stop> {
        if !self.wants(daemon) {
            return Some(Stop::Unwanted);
        }
        if self.is_drained_of(daemon) {
            return Some(Stop::Drained);
        }
        let target = self.host.target(daemon, slot);
        let outdated = !target.is(&slot.revision) || !self.host.is_restarted(daemon, slot);
        let down = !slot.is_ready() && (slot.failures > 0 || slot.is_stuck(&daemon.pace, self.now));
        let has_turn = daemon.turns.contains(self.host.arn.name());
        let may_go = down || (has_turn && self.has_room_to_replace(daemon, slot, target));
        let can_start = self.host.is_reachable() && self.host.room_drain.is_none();
        (outdated && may_go && can_start).then_some(Stop::Outdated)
    }

    pub(super) fn fill(&mut self, daemon: &Daemon, slot: &mut Slot) {
        if !self.wants(daemon) || !self.host.is_active() {
            return;
        }
        let target = self.host.target(daemon, slot);
        if slot.revision != target.id {
            slot.revision.clone_from(&target.id);
            slot.start_afresh();
        }
        if let SlotState::BackingOff(until) = slot.state
            && self.now < until
        {
            return self.recheck(Wait::Backoff, until);
        }
        // Neither wait needs a wake-up: an agent that returns sends an event, and a needed daemon
        // is polled for its own sake.
        let away = self.host.disconnected_since.map(|_| Wait::Agent);
        if let Some(wait) = away.or(self.host.unmet_need(daemon).map(|_| Wait::Need)) {
            self.plan.waits.insert(wait);
            return;
        }
        if self.host.room_drain.is_some() {
            return;
        }
        // An event alone may be from before the host left.
        if !self.observed.was_read || self.observed.host.is_none() {
            return self.recheck(Wait::Read, self.now + Duration::from_secs(5));
        }
        if self.host.suits(daemon).is_none() {
            return self.poll_slot(Wait::Match, slot);
        }
        // However long the host has waited, its first task gets the whole of `ReadyTimeout`.
        slot.down_since.take_if(|_| slot.failures == 0 && slot.refusals == 0);
        (slot.state, slot.claim_deadline) =
            (SlotState::Claimed(self.now), Some(InFlight::until(self.deadline)));
        self.plan.starts.push(daemon.name.clone());
        self.recheck(Wait::Answer, poll_at(self.now, self.now));
    }

    pub(super) fn recheck(&mut self, wait: Wait, at: Timestamp) {
        self.plan.waits.insert(wait);
        self.plan.recheck_at = Some(self.plan.recheck_at.map_or(at, |other| other.min(at)));
    }
}
