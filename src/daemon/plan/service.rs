//! The rollout of a daemon that a service runs.
//!
//! With a `TaskDefinition`, it goes through the stages of [`ServiceStage`]. The service is updated
//! only once every canary has passed its [`trial`](super::trial), and ECS sets the pace of the
//! [`deployment`](super::deployment).

use jiff::Timestamp;

use super::rollout::Rollout;
use crate::daemon::record::{
    Backing, Daemon, HostRecord, Phase, Revision, ServiceChange, ServiceStage, Slot,
};
use crate::model::Service;

impl Rollout<'_> {
    pub(super) fn steer_service(&mut self, service: Option<&Service>) {
        if !matches!(self.daemon.phase, Phase::Rolling { .. }) {
            return self.review_ended_rollout();
        }
        self.backing().has_conflict = false;
        match self.backing().stage {
            ServiceStage::Watching => self.watch_service(),
            ServiceStage::Canary => self.judge_canaries(),
            ServiceStage::HandingBack => self.hand_back(),
            ServiceStage::Deploying => self.follow_deployment(service),
        }
    }

    pub(super) fn backing(&mut self) -> &mut Backing {
        self.daemon.service.as_mut().expect("only a service's rollout comes here")
    }

    fn review_ended_rollout(&mut self) {
        let update = self.backing().update.clone();
        let is_mended = update.is_none()
            && !self.backing().has_conflict
            && self.daemon.fallback().is_none()
            && self.daemon.restarts.current.is_none()
            && self.hosts.iter().any(|(_, slot)| slot.is_ready());
        match (&self.daemon.phase, update) {
            (Phase::Halted(_), _) if is_mended => {
                (self.daemon.phase, self.daemon.failure) = (Phase::Done, None);
            }
            (
                Phase::RolledBack(why),
                Some(ServiceChange { revision: Some(it), outcome: Some(Err(fault)), .. }),
            ) if it.id == self.daemon.goal().id => {
                self.daemon.phase = Phase::Halted(format!("{why}, but {fault}"));
            }
            _ => {}
        }
    }

    /// Where nothing is to be deployed, a put only waits to see where the service is ready.
    fn watch_service(&mut self) {
        let is_restart = self.daemon.restarts.current.is_some();
        let is_done = |(host, slot): &(&HostRecord, &Slot)| {
            if is_restart {
                host.is_up_to_date(&self.daemon, slot, self.now)
            } else {
                slot.is_ready()
            }
        };
        if !self.hosts.iter().all(|it| is_done(it) || self.is_stuck(it.0, it.1)) {
            return;
        }
        match self.hosts.first() {
            None => self.end_with_no_host(),
            Some(_) if self.hosts.iter().any(is_done) => self.daemon.phase = Phase::Done,
            Some((host, _)) if is_restart => self.fail_on(host),
            Some((host, _)) => {
                let problem = host.problem(&self.daemon, self.now).map(|problem| problem.reason);
                let (host, reason) = (host.label(), problem.unwrap_or_default());
                self.daemon.phase =
                    Phase::Halted(format!("it is ready on no host; on {host}, {reason}"));
            }
        }
    }

    /// ECS would stop the old task on a host where the new one cannot fit, so one such host is
    /// enough to stop the rollout.
    pub(super) fn fails_for_room(&mut self) -> bool {
        let full = self.hosts.iter().find(|(host, slot)| self.is_too_full(host, slot));
        full.map(|(host, _)| *host).map(|host| self.fail_on(host)).is_some()
    }

    fn hand_back(&mut self) {
        let is_busy = |(host, slot): &(&HostRecord, &Slot)| {
            !slot.canary_attribute.is_off() || self.awaits_room(host, slot)
        };
        if self.hosts.iter().any(is_busy) || self.fails_for_room() {
            return;
        }
        if self.hosts.is_empty() && self.unable.is_some() {
            return self.end_with_no_host();
        }
        let is_restart = self.daemon.restarts.current.is_some();
        let revision = (!is_restart).then(|| self.daemon.wanted.clone());
        self.backing().update = Some(ServiceChange::to(revision));
        self.backing().stage = ServiceStage::Deploying;
    }

    /// After a failure: hands the canary hosts back and, for a rollback, undoes gatepost's update.
    pub(super) fn withdraw_from_service(&mut self) {
        self.daemon.turns.clear();
        self.backing().stage = ServiceStage::Watching;
        if matches!(self.daemon.phase, Phase::RolledBack(_)) && self.daemon.has_moved_service() {
            let revision = self.daemon.good.clone();
            self.backing().update = Some(ServiceChange::to(revision));
        }
    }
}

/// Takes note of what the daemon's service is on, which others can change with no word to gatepost.
pub fn note_service_revision(daemon: &mut Daemon, current: Revision, now: Timestamp) {
    let Some(backing) = &daemon.service else { return };
    let is_to_move = matches!(backing.stage, ServiceStage::HandingBack | ServiceStage::Deploying);
    if is_to_move || backing.may_be_misread(now) {
        return;
    }
    let is_on = |revision: &Revision| revision.is(&current.id);
    if backing.canary.is_none() {
        (daemon.wanted, daemon.good) = (current, None);
        return;
    }
    // What gatepost has deployed becomes the good revision only by succeeding.
    let sent = backing.update.as_ref().and_then(|update| update.revision.as_ref());
    if daemon.good.iter().chain(sent).any(is_on) {
        return;
    }
    if daemon.fallback().is_none() {
        daemon.wanted = current.clone();
    }
    daemon.good = Some(current);
    let backing = daemon.service.as_mut().expect("it was there above");
    backing.aim_at(&daemon.wanted);
    backing.update = None;
}
