//! Judging ECS's deployment of a daemon's service, by ECS's word and by the hosts' own tasks.

use std::time::Duration;

use jiff::Timestamp;

use super::conflict::halt;
use super::rollout::Rollout;
use crate::daemon::record::{Deployed, HostRecord, ServiceStage, Slot};
use crate::deployment::{Aim, Followed, Standing};
use crate::model::{DefinitionArn, Seconds, Service, clip, elapsed, printable};

/// A deployment has stalled once it has started no task for this long plus `ReadyTimeout`.
const STALL: Seconds = Seconds(1800);

impl Rollout<'_> {
    pub(super) fn follow_deployment(&mut self, service: Option<&Service>) {
        let deployed = match self.backing().update.clone().and_then(|update| update.outcome) {
            None => return,
            Some(Err(fault)) => return self.fail(&fault),
            Some(Ok(deployed)) => deployed,
        };
        let wanted = self.daemon.wanted.clone();
        let aim = Aim {
            is_wanted: &|it: &DefinitionArn| wanted.is(it.name()),
            keeps_revision: self.daemon.restarts.current.is_some(),
        };
        let mut followed = Followed { ours: true, ..deployed.followed.clone() };
        let standing =
            service.map(|service| (service, followed.judge(aim, service, None, self.now)));
        // A host that was down before the update says nothing of it, until it has a new task.
        let has_failed = |(host, slot): &&(&HostRecord, &Slot)| {
            let went_down = slot.down_since.is_some_and(|since| since >= deployed.followed.since);
            let has_tried = slot.occupant().is_some() || slot.failures > 0;
            let is_new = host.is_current(&self.daemon, slot) && has_tried;
            self.is_stuck(host, slot) && (is_new || (went_down && slot.occupant().is_none()))
        };
        if let Some((host, _)) = self.hosts.iter().find(has_failed) {
            self.fail_on(host);
        } else if let Some((service, standing)) = standing.filter(|it| it.1 != Standing::Unseen) {
            self.judge_deployment(service, &standing, &deployed);
        } else if self.has_stalled(&deployed) {
            self.fail("its service is no longer active, or cannot be read");
        }
    }

    fn judge_deployment(&mut self, service: &Service, standing: &Standing, deployed: &Deployed) {
        let Some(primary) = service.primary() else { return };
        let name = self.daemon.wanted.name();
        let (is_replaced, failure) = match *standing {
            Standing::Replaced { failure, .. } => (true, failure),
            Standing::Failed(why) => (false, Some(why)),
            Standing::Unseen | Standing::UnderWay | Standing::Deployed => (false, None),
        };
        let failure = failure.map(|why| clip(&printable(why), 400));
        let is_on_good =
            self.daemon.good.as_ref().is_some_and(|it| it.is(primary.definition.name()));
        // ECS goes back to its last completed deployment, which may be older than the good
        // revision.
        let is_back = is_on_good || deployed.replaced.contains(&primary.definition);
        if is_replaced && !is_back {
            let other = primary.definition.name();
            halt(
                &mut self.daemon,
                format!("something else moved its service from {name} to {other}"),
            );
        } else if is_replaced || failure.is_some() {
            let why = failure.unwrap_or_else(|| "it was rolled back".into());
            let made = self.backing().update.clone();
            self.fail(&format!("ECS gave up on the deployment of {name} ({why})"));
            if is_replaced && is_on_good {
                // There is nothing left to undo.
                self.backing().update = made;
            }
        } else if self.has_all_it_can_get() {
            // ECS waits for ever for a host that cannot take the task, which is that host's
            // problem.
            let is_held_up = primary.running < primary.desired
                && self.time_since_progress(deployed)
                    >= Duration::from(self.daemon.pace.ready_timeout);
            if *standing == Standing::Deployed || is_held_up || self.has_stalled(deployed) {
                self.backing().stage = ServiceStage::Watching;
                self.succeed();
            }
        } else if self.has_stalled(deployed) {
            self.fail(&format!("ECS's deployment of {name} has started no task for over {STALL}"));
        }
    }

    /// Whether every host has the new task, but for those that had none to begin with.
    fn has_all_it_can_get(&self) -> bool {
        let is_done =
            |(host, slot): &(&HostRecord, &Slot)| host.is_up_to_date(&self.daemon, slot, self.now);
        let is_down =
            |(host, slot): &(&HostRecord, &Slot)| !slot.is_taken() && self.is_stuck(host, slot);
        self.hosts.iter().all(|it| is_done(it) || is_down(it))
            && (self.hosts.is_empty() || self.hosts.iter().any(is_done))
    }

    fn time_since_progress(&self, deployed: &Deployed) -> Duration {
        let new = self.hosts.iter().filter(|(host, slot)| host.is_current(&self.daemon, slot));
        let starts = new.filter_map(|(_, slot)| Some(slot.occupant()?.since));
        elapsed(starts.fold(deployed.followed.since, Timestamp::max), self.now)
    }

    fn has_stalled(&self, deployed: &Deployed) -> bool {
        let patience = Duration::from(STALL) + Duration::from(self.daemon.pace.ready_timeout);
        self.time_since_progress(deployed) >= patience
    }
}
