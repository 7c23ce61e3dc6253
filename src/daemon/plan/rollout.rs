//! Whose turn it is in a rollout, and when the rollout has succeeded or failed.
//!
//! A host stops a ready task only while it holds one of the daemon's turns. Turns are all in one
//! record, so however many invocations run, no more hosts go down than there are turns.

use jiff::Timestamp;

use crate::daemon::record::{Daemon, HostRecord, Phase, Slot};
use crate::daemon::spec::OnFailure;
use crate::resource::Resource;

/// Keeps the daemon's record small.
const MAX_TURNS: usize = 1000;

/// `is_swept` says that every host has been looked at since the daemon was last put.
pub fn plan(daemon: &Daemon, hosts: &[HostRecord], is_swept: bool, now: Timestamp) -> Daemon {
    let mut daemon = daemon.clone();
    if !is_swept || daemon.phase == Phase::Deleted {
        return daemon;
    }
    if daemon.is_leaving() {
        if !hosts.iter().any(|host| {
            host.slots.get(&daemon.name).is_some_and(|slot| holds_up_deletion(host, slot))
        }) {
            daemon.phase = Phase::Deleted;
        }
        return daemon;
    }
    let desired: Vec<_> =
        hosts.iter().filter_map(|host| Some((host, host.desired(&daemon)?))).collect();
    let reachable: Vec<_> =
        desired.iter().copied().filter(|(host, _)| host.is_reachable()).collect();
    let mut rollout = Rollout { daemon, hosts: reachable, now };
    if rollout.daemon.service.is_some() {
        rollout.follow_service();
    } else {
        rollout.end_turns();
        rollout.give_turns(desired.len());
        rollout.conclude();
    }
    rollout.daemon
}

/// A task that has been told to stop on a host with no agent may never be seen to.
fn holds_up_deletion(host: &HostRecord, slot: &Slot) -> bool {
    slot.is_taken()
        && !(host.disconnected_since.is_some()
            && slot.occupant().is_some_and(|occupant| occupant.stopping))
}

struct Rollout<'a> {
    daemon: Daemon,
    /// Hosts that are draining or disconnected play no part.
    hosts: Vec<(&'a HostRecord, &'a Slot)>,
    now: Timestamp,
}

impl Rollout<'_> {
    /// ECS rolls a service out. A put only waits to see where it is ready.
    fn follow_service(&mut self) {
        let (daemon, now) = (&mut self.daemon, self.now);
        let any_ready = self.hosts.iter().any(|(_, slot)| slot.is_ready());
        let known =
            self.hosts.iter().all(|(_, slot)| slot.is_ready() || slot.is_stuck(&daemon.pace, now));
        match (&daemon.phase, self.hosts.first()) {
            (Phase::Rolling { .. }, Some((host, _))) if known && !any_ready => {
                let reason =
                    host.problem(daemon, now).map(|problem| problem.reason).unwrap_or_default();
                daemon.phase =
                    Phase::Halted(format!("it is ready on no host; on {}, {reason}", host.label()));
            }
            (Phase::Rolling { .. }, _) if known => daemon.phase = Phase::Done,
            (Phase::Halted(_), _) if any_ready => daemon.phase = Phase::Done,
            _ => {}
        }
    }

    fn end_turns(&mut self) {
        if matches!(self.daemon.phase, Phase::Halted(_)) {
            return;
        }
        let turns = std::mem::take(&mut self.daemon.turns);
        let (goal, pace) = (self.daemon.goal().id.clone(), self.daemon.pace);
        let on_trial = matches!(self.daemon.phase, Phase::Rolling { .. });
        let mut failed = None;
        for (host, slot) in self.hosts.iter().filter(|(host, _)| turns.contains(host.arn.name())) {
            if slot.has_settled_on(&goal, &pace, self.now) {
                if let Phase::Rolling { canaries } = &mut self.daemon.phase {
                    *canaries = canaries.saturating_sub(1);
                }
                continue;
            }
            if slot.is_stuck(&pace, self.now) {
                match (slot.revision == goal, on_trial) {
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
            self.fail(host);
        }
    }

    fn give_turns(&mut self, desired: usize) {
        let daemon = &self.daemon;
        let allowed = daemon.pace.max_unavailable.of(desired).min(MAX_TURNS);
        let (allowed, choosing_canaries) = match daemon.phase {
            Phase::Rolling { canaries: canaries @ 1.. } => (allowed.min(canaries as usize), true),
            Phase::Rolling { .. } | Phase::Done | Phase::RolledBack(_) => (allowed, false),
            Phase::Halted(_) | Phase::Deleting { .. } | Phase::Deleted => return,
        };
        let outdated = self.hosts.iter().filter(|(host, slot)| {
            slot.revision != daemon.goal().id && !daemon.turns.contains(host.arn.name())
        });
        let (mut next, down): (Vec<_>, Vec<_>) = outdated.partition(|(_, slot)| slot.is_ready());
        // A host that is down needs no turn. But if all are, one of them must be the canary.
        let none_passed = daemon.phase == Phase::Rolling { canaries: daemon.pace.canary };
        if choosing_canaries && none_passed && next.is_empty() && daemon.turns.is_empty() {
            next = down;
            next.retain(|(_, slot): &&(_, &Slot)| !slot.is_to_be_stopped());
        }
        let free = allowed.saturating_sub(daemon.turns.len());
        self.daemon
            .turns
            .extend(next.iter().take(free).map(|(host, _)| host.arn.name().to_owned()));
        if choosing_canaries && self.daemon.turns.is_empty() {
            self.daemon.phase = Phase::Rolling { canaries: 0 };
        }
    }

    fn conclude(&mut self) {
        let daemon = &self.daemon;
        if daemon.phase != (Phase::Rolling { canaries: 0 }) || !daemon.turns.is_empty() {
            return;
        }
        let settled = |slot: &Slot| slot.has_settled_on(&daemon.wanted.id, &daemon.pace, self.now);
        // A host that is down on the old revision has yet to try the new one.
        let has_tried = |slot: &Slot| slot.revision == daemon.wanted.id || slot.is_to_be_stopped();
        let given_up = |slot: &Slot| has_tried(slot) && slot.is_stuck(&daemon.pace, self.now);
        if !self.hosts.iter().all(|(_, slot)| settled(slot) || given_up(slot)) {
            return;
        }
        match self.hosts.first() {
            Some((host, _)) if !self.hosts.iter().any(|(_, slot)| settled(slot)) => self.fail(host),
            _ => (self.daemon.phase, self.daemon.good) = (Phase::Done, Some(daemon.wanted.clone())),
        }
    }

    fn fail(&mut self, host: &HostRecord) {
        let daemon = &mut self.daemon;
        let reason =
            host.problem(daemon, self.now).map(|problem| problem.reason).unwrap_or_default();
        let what =
            format!("{} failed on {}: {reason}", daemon.wanted.definition.name(), host.label());
        daemon.phase = match (
            daemon.good.as_ref().filter(|good| good.id != daemon.wanted.id),
            daemon.pace.on_failure,
        ) {
            (Some(good), OnFailure::Rollback) => Phase::RolledBack(format!(
                "{what}; its hosts go back to {}",
                good.definition.name()
            )),
            (Some(good), OnFailure::Halt) => Phase::Halted(format!(
                "{what}; the hosts not yet reached stay on {}",
                good.definition.name()
            )),
            (None, _) => {
                Phase::Halted(format!("{what}; there is no earlier revision to go back to"))
            }
        };
    }
}

/// Whether the change from `before` lets `host` do something that it could not.
pub fn is_due(daemon: &Daemon, before: &Daemon, host: &HostRecord) -> bool {
    let Some(slot) = host.desired(daemon) else { return false };
    let id = host.arn.name();
    let has_turn = daemon.turns.contains(id);
    let target = |daemon: &Daemon| daemon.target(&host.arn, &slot.revision).id.clone();
    (has_turn && !before.turns.contains(id))
        || (target(daemon) != target(before) && (has_turn || !slot.is_ready()))
}
