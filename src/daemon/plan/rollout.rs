//! Whose turn it is in a rollout, and when the rollout has succeeded or failed.
//!
//! A host stops a ready task only while it holds one of the daemon's turns. Turns are all in one
//! record, so however many invocations run, no more hosts go down than there are turns.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;

use super::conflict::yield_to_others;
use super::limits::{MAX_TURNS, count_unready, give_room_turns, hosts_in_a_turn};
use crate::daemon::record::{Backing, Daemon, Failure, HostRecord, Phase, Revision, Slot};
use crate::daemon::spec::OnFailure;
use crate::model::{Service, elapsed};
use crate::resource::Resource;

/// `is_swept` says that every host has been looked at since the daemon was last put. `service` is a
/// read of its service, if that is to be moved or is being deployed.
pub fn plan(
    daemon: &Daemon,
    hosts: &[HostRecord],
    service: Option<&Service>,
    is_swept: bool,
    now: Timestamp,
) -> Daemon {
    let mut daemon = daemon.clone();
    if let Some(service) = service {
        yield_to_others(&mut daemon, service);
    }
    if daemon.is_leaving() {
        let is_updating = daemon.service.as_ref().is_some_and(Backing::is_updating);
        if is_swept && !is_updating && !hosts.iter().any(|host| holds_up_deletion(host, &daemon)) {
            daemon.phase = Phase::Deleted;
        }
        return daemon;
    }
    let desired = HostRecord::desired_slots(hosts, &daemon);
    count_unready(&mut daemon, &desired, now);
    if !is_swept {
        return daemon;
    }
    let is_rolling = matches!(daemon.phase, Phase::Rolling { .. });
    let only = daemon.restarts.only_host().filter(|_| is_rolling);
    let concerned = desired.iter().filter(|(host, _)| only.is_none_or(|id| id == host.arn.name()));
    let (reachable, away): (Vec<_>, Vec<_>) = concerned.partition(|(host, _)| host.is_reachable());
    let (able, unable): (Vec<_>, Vec<_>) =
        reachable.into_iter().partition(|(host, _)| host.can_run(daemon.goal()));
    let unable = unable.first().map(|(host, _)| *host);
    let mut rollout = Rollout { daemon, hosts: able, away, unable, desired: desired.len(), now };
    rollout.resume_trial();
    if rollout.daemon.service.is_some() {
        rollout.steer_service(service);
    } else {
        rollout.end_turns();
        rollout.give_turns();
        rollout.conclude();
    }
    if let Some(service) = service {
        // A rollback that has only just been decided on must not undo somebody else's move either.
        yield_to_others(&mut rollout.daemon, service);
    }
    give_room_turns(&mut rollout.daemon, hosts, &desired);
    rollout.daemon
}

/// Once the daemon is gone, nothing would undo what gatepost has done to the host.
fn holds_up_deletion(host: &HostRecord, daemon: &Daemon) -> bool {
    // A task that has been told to stop on a host with no agent may never be seen to.
    let is_lost = |slot: &Slot| {
        host.disconnected_since.is_some() && slot.occupant().is_some_and(|it| it.stopping)
    };
    host.is_making_room(daemon)
        || host.slots.get(&daemon.name).is_some_and(|slot| {
            !slot.canary_attribute.is_off() || (slot.is_taken() && !is_lost(slot))
        })
}

pub(super) struct Rollout<'a> {
    pub daemon: Daemon,
    /// Hosts that are draining or disconnected play no part, and nor do those of another platform.
    pub hosts: Vec<(&'a HostRecord, &'a Slot)>,
    /// Those whose agent is disconnected.
    pub away: Vec<(&'a HostRecord, &'a Slot)>,
    /// A host that can run only the last good revision, if there is such a host.
    pub unable: Option<&'a HostRecord>,
    /// How many hosts should have the daemon.
    pub desired: usize,
    pub now: Timestamp,
}

impl Rollout<'_> {
    /// A revision that had no host to be tried on is tried as soon as it has one.
    fn resume_trial(&mut self) {
        let daemon = &mut self.daemon;
        if !daemon.is_untried() {
            return;
        }
        if daemon.good.is_some() && (!self.hosts.is_empty() || self.unable.is_some()) {
            daemon.phase = Phase::Rolling { canaries: daemon.pace.canary };
        } else if self.hosts.iter().any(|(host, slot)| host.is_up_to_date(daemon, slot, self.now)) {
            daemon.good = Some(daemon.wanted.clone());
        }
    }

    fn end_turns(&mut self) {
        if matches!(self.daemon.phase, Phase::Halted(_)) {
            return;
        }
        let turns = std::mem::take(&mut self.daemon.turns);
        let on_trial = matches!(self.daemon.phase, Phase::Rolling { .. });
        let mut failed = None;
        for (host, slot) in self.hosts.iter().filter(|(host, _)| turns.contains(host.arn.name())) {
            if host.is_up_to_date(&self.daemon, slot, self.now) {
                if let Phase::Rolling { canaries } = &mut self.daemon.phase {
                    *canaries = canaries.saturating_sub(1);
                }
                continue;
            }
            if self.is_too_full(host, slot) {
                continue;
            }
            if self.is_stuck(host, slot) {
                match (host.is_current(&self.daemon, slot), on_trial) {
                    (true, true) => failed = Some(*host),
                    // The rollout has been judged already, so this host's turn would only keep the
                    // others waiting.
                    (true, false) => continue,
                    // An old task that will not stop is the host's fault, not the revision's.
                    (false, _) if slot.is_to_be_stopped() => continue,
                    (false, _) => {}
                }
            }
            self.daemon.turns.insert(host.arn.name().to_owned());
        }
        if let Some(host) = failed {
            self.fail_on(host);
        }
    }

    fn give_turns(&mut self) {
        let (daemon, allowed) = (&self.daemon, self.max_unavailable());
        let (most, choosing_canaries) = match daemon.phase {
            Phase::Rolling { canaries: canaries @ 1.. } => (canaries as usize, true),
            Phase::Rolling { .. } | Phase::Done | Phase::RolledBack(_) => (allowed, false),
            Phase::Halted(_) | Phase::Deleting { .. } | Phase::Deleted => return,
        };
        let outdated = self.hosts.iter().filter(|(host, slot)| {
            !host.is_current(daemon, slot)
                && !daemon.turns.contains(host.arn.name())
                && !self.is_too_full(host, slot)
        });
        let (mut next, down): (Vec<_>, Vec<_>) = outdated.partition(|(_, slot)| slot.is_ready());
        // A host that is down needs no turn. But if all are, one of them must be the canary.
        let none_passed = daemon.phase == Phase::Rolling { canaries: daemon.pace.canary };
        if choosing_canaries && none_passed && next.is_empty() && daemon.turns.is_empty() {
            next = down;
            next.retain(|(_, slot): &&(_, &Slot)| !slot.is_to_be_stopped());
        }
        // Hosts with room go first. If the revision is bad, it then fails before any app has been
        // moved to make room for it.
        next.sort_by_key(|(_, slot)| slot.shortage.is_some());
        let free = allowed.saturating_sub(hosts_in_a_turn(daemon));
        let free = free.min(most.saturating_sub(daemon.turns.len()));
        let has_candidates = !next.is_empty();
        self.daemon
            .turns
            .extend(next.iter().take(free).map(|(host, _)| host.arn.name().to_owned()));
        let awaits_agent = self.hosts.is_empty() && self.expects_an_agent_back();
        if choosing_canaries && self.daemon.turns.is_empty() && !has_candidates && !awaits_agent {
            self.daemon.phase = Phase::Rolling { canaries: 0 };
        }
    }

    fn conclude(&mut self) {
        let daemon = &self.daemon;
        if daemon.phase != (Phase::Rolling { canaries: 0 }) || !daemon.turns.is_empty() {
            return;
        }
        let settled =
            |(host, slot): &(&HostRecord, &Slot)| host.is_up_to_date(daemon, slot, self.now);
        let given_up = |(host, slot): &(&HostRecord, &Slot)| {
            // A host that is down on the old revision has yet to try the new one.
            let has_tried = host.is_current(daemon, slot) || slot.is_to_be_stopped();
            (has_tried && self.is_stuck(host, slot)) || self.is_too_full(host, slot)
        };
        if !self.hosts.iter().all(|it| settled(it) || given_up(it)) {
            return;
        }
        match self.hosts.first() {
            None => self.end_with_no_host(),
            Some(_) if self.hosts.iter().any(settled) => self.succeed(),
            Some((host, _)) => self.fail_on(host),
        }
    }

    pub(super) fn max_unavailable(&self) -> usize {
        self.daemon.pace.max_unavailable.of(self.desired).min(MAX_TURNS)
    }

    /// Whether `MakeRoom` is at work on the host, or has yet to come to it.
    pub(super) fn awaits_room(&self, host: &HostRecord, slot: &Slot) -> bool {
        host.is_making_room(&self.daemon) || host.may_make_room(&self.daemon, slot)
    }

    pub(super) fn is_stuck(&self, host: &HostRecord, slot: &Slot) -> bool {
        slot.is_stuck(&self.daemon.pace, self.now) && !self.awaits_room(host, slot)
    }

    /// Whether it must keep a working task, since the next one would not fit.
    pub(super) fn is_too_full(&self, host: &HostRecord, slot: &Slot) -> bool {
        slot.is_ready() && slot.is_short_of(self.daemon.goal()) && !self.awaits_room(host, slot)
    }

    pub(super) fn succeed(&mut self) {
        (self.daemon.phase, self.daemon.good) = (Phase::Done, Some(self.daemon.wanted.clone()));
    }

    /// Whether a host's agent has been disconnected for so short a time that it is worth waiting
    /// for.
    pub(super) fn may_be_back_soon(&self, host: &HostRecord) -> bool {
        let patience = Duration::from(self.daemon.pace.ready_timeout);
        host.disconnected_since.is_some_and(|since| elapsed(since, self.now) < patience)
    }

    fn expects_an_agent_back(&self) -> bool {
        self.away.iter().any(|(host, _)| self.may_be_back_soon(host))
    }

    /// A stack may put a daemon before it has made any host, so this is no failure in itself. But
    /// the revision has not passed, and does not become the last good one.
    pub(super) fn end_with_no_host(&mut self) {
        if self.expects_an_agent_back() {
            return;
        }
        // A disconnected host fails the rollout in two cases. A restart is not tried again when the
        // host returns. And a host that has had the new revision may have lost its agent because of
        // it.
        let is_left_undone = |(_, slot): &&(&HostRecord, &Slot)| {
            self.daemon.restarts.current.is_some()
                || (self.daemon.fallback().is_some()
                    && (self.daemon.wanted.is(&slot.revision) || slot.is_lent_to_canary()))
        };
        if let Some((host, _)) = self.away.iter().find(is_left_undone) {
            self.fail_on(host);
        } else if let Some(host) = self.unable {
            let why = host.why_unable_to_run(&self.daemon.wanted).unwrap_or_default();
            let name = self.daemon.wanted.name();
            self.fail(&format!(
                "no host can run {name}; for example, {} cannot: {why}",
                host.label()
            ));
        } else if self.daemon.restarts.only_host().is_some() {
            self.fail("the host began to drain before its restart was over");
        } else {
            self.daemon.phase = Phase::Done;
        }
    }

    pub(super) fn fail_on(&mut self, host: &HostRecord) {
        let daemon = &mut self.daemon;
        let problem = host.problem(daemon, self.now).map(|problem| problem.reason);
        let slot = host.slots.get(&daemon.name).filter(|slot| !slot.is_ready());
        daemon.failure = slot.and_then(Slot::suspect).map(|task| Failure {
            host: host.label().to_owned(),
            task,
            log_tail: Vec::new(),
        });
        let restart = if daemon.restarts.current.is_some() { "the restart of " } else { "" };
        let (name, why) = (daemon.wanted.name(), problem.unwrap_or_default());
        let what = format!("{restart}{name} failed on {}: {why}", host.label());
        self.fail(&what);
    }

    /// Ends the rollout as its `OnFailure` says.
    pub(super) fn fail(&mut self, what: &str) {
        let daemon = &mut self.daemon;
        let good = daemon.fallback().map(Revision::name);
        let is_service = daemon.service.is_some();
        let was_moved = daemon.has_moved_service();
        daemon.phase = match (good, daemon.pace.on_failure) {
            (Some(good), OnFailure::Rollback) if is_service => {
                let fate = if was_moved { "goes back to" } else { "stays on" };
                Phase::RolledBack(format!("{what}; its service {fate} {good}"))
            }
            (Some(good), OnFailure::Rollback) => {
                Phase::RolledBack(format!("{what}; its hosts go back to {good}"))
            }
            (Some(_), OnFailure::Halt) if is_service => {
                Phase::Halted(format!("{what}; its service is left as it is"))
            }
            (Some(good), OnFailure::Halt) => {
                Phase::Halted(format!("{what}; the hosts not yet reached stay on {good}"))
            }
            (None, _) if daemon.restarts.current.is_some() => {
                Phase::Halted(format!("{what}; gatepost restarts no more hosts"))
            }
            (None, _) => {
                Phase::Halted(format!("{what}; there is no earlier revision to go back to"))
            }
        };
        if is_service {
            self.withdraw_from_service();
        }
    }
}

/// Whether the change from `before` lets `host` do something that it could not.
pub fn is_due(daemon: &Daemon, before: &Daemon, host: &HostRecord, now: Timestamp) -> bool {
    let Some(slot) = host.slots.get(&daemon.name) else { return false };
    let id = host.arn.name();
    let has_turn = daemon.turns.contains(id);
    let is_given = |set: fn(&Daemon) -> &BTreeSet<String>| {
        set(daemon).contains(id) && !set(before).contains(id)
    };
    let retargeted = host.target(daemon, slot).id != host.target(before, slot).id;
    is_given(|it| &it.turns)
        || is_given(|it| &it.room_turns)
        || (retargeted && (has_turn || !slot.is_ready() || slot.is_lent_to_canary()))
        || host.is_spared(daemon, slot, now) != host.is_spared(before, slot, now)
}
