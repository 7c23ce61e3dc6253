//! Keeping an update from overlapping a deployment that shifts traffic.
//!
//! ECS rolls a deployment back if two target groups have traffic when it starts, and can leave the
//! listener split. So the one that is under way must end first, or be stopped.
//! <https://docs.aws.amazon.com/AmazonECS/latest/developerguide/troubleshooting-blue-green.html>

use std::ops::ControlFlow::Continue;
use std::time::Duration;

use jiff::Timestamp;

use super::deployment::was_moved;
use super::progress::next_look;
use super::{Call, Flow, Planner, Wait};
use crate::deployment::Followed;
use crate::model::{Deployment, DeploymentStatus, READ_AGE, RolloutState, Service, with_margin};
use crate::release::record::{IfMoved, Obstruction, Setback, Target, TargetState};

impl Planner<'_> {
    /// Continues only once every service can be updated, so that they still move together.
    pub(super) fn await_clear_ways(&mut self) -> Flow {
        let is_clear = self.clear_ways()?;
        self.fail_by_service()?;
        if is_clear {
            return Continue(());
        }
        let services = self.release.work.changes.services.iter();
        let since = services.filter_map(|it| Some(it.obstruction.as_ref()?.since)).max();
        self.wait(Wait::OtherDeployment, next_look(since.unwrap_or(self.now), self.now))
    }

    pub(super) fn clear_ways(&mut self) -> Flow<bool> {
        let mut is_clear = true;
        for index in 0..self.release.work.changes.services.len() {
            is_clear &= self.clear_way(index)?;
        }
        Continue(is_clear)
    }

    /// Says whether nothing keeps a service from being updated now. If a deployment does, it is
    /// stopped or waited for.
    pub(super) fn clear_way(&mut self, index: usize) -> Flow<bool> {
        let is_going_back = self.release.is_going_back();
        let target = &mut self.release.work.changes.services[index];
        let service = self.observed.service(&target.arn).filter(|it| {
            it.strategy.shifts_traffic || (is_going_back && lacks_room(target, it, self.now))
        });
        let Some((service, primary)) = service.and_then(|it| Some((it, it.primary()?))) else {
            return Continue(true);
        };
        let is_left_alone =
            target.before.if_moved != IfMoved::Replace && was_moved(target, service, self.now);
        if target.state != TargetState::Untouched || is_left_alone {
            return Continue(true);
        }
        let is_behind = is_read_behind(target, service, self.now);
        if !is_behind && primary.rollout != RolloutState::InProgress {
            return Continue(true);
        }
        target.obstruct(self.now);
        if !is_behind {
            // A later read may be older than this one, and show the service at rest.
            if target.before.deployment.as_ref().is_none_or(|known| known.deployment != primary.id)
            {
                target.before.deployment = Some(Followed::new(primary, false, self.now));
            }
            self.deal_with(index, service, primary)?;
        }
        Continue(false)
    }

    fn deal_with(&mut self, index: usize, service: &Service, primary: &Deployment) -> Flow {
        self.make(Call::ReadRecord { service: index })?;
        let Some(record) = self.observed.records.get(&index) else { return Continue(()) };
        let is_under_way = record.status == DeploymentStatus::UnderWay;
        let must_stop = is_under_way && self.must_stop(index, primary);
        let (name, limit) = (primary.definition.name(), self.release.policy().progress_timeout());
        if must_stop && self.obstruction(index).stopped.as_ref() != Some(&record.arn) {
            self.make(Call::StopDeployment { service: index, arn: record.arn.clone() })?;
        } else if is_under_way && !must_stop && !service.hook_functions.is_empty() {
            self.make(Call::ReadHook(record.arn.clone()))?;
        }
        let is_resting = record.is_resting || primary.running >= primary.desired;
        let may_stop = is_under_way && !self.release.is_going_back();
        let now = self.now;
        let pace = &mut self.obstruction(index).pace;
        let idle = pace.note(primary.running, record.stage.as_ref(), is_resting, now);
        let target = &mut self.release.work.changes.services[index];
        if self.observed.held_hooks.contains(&record.arn) {
            let reason = format!(
                "is being moved to {name} by something else, whose hook waits for this release"
            );
            target.fail(Setback::Moved, &reason);
        } else if idle >= Duration::from(limit) {
            let hint = if may_stop { "; Supersede (--supersede) stops it" } else { "" };
            let reason = format!(
                "was not updated, since the deployment of {name} that is under way has made no \
                 progress for {limit} (ProgressTimeout){hint}"
            );
            target.fail(Setback::Failed, &reason);
        }
        Continue(())
    }

    fn obstruction(&mut self, index: usize) -> &mut Obstruction {
        self.release.work.changes.services[index].obstruct(self.now)
    }

    fn must_stop(&self, index: usize, primary: &Deployment) -> bool {
        let target = &self.release.work.changes.services[index];
        if self.release.is_going_back() {
            // It may be an earlier try at the same rollback.
            return target.is_forced || !target.wanted.definition.is(&primary.definition);
        }
        let is_abandoned = target.before.abandoned.is_some_and(|began| {
            began <= with_margin(primary.created_at)
                && primary.created_at < began + READ_AGE
                && primary.definition == target.before.definition
        });
        is_abandoned || self.release.policy().supersedes
    }
}

/// Whether a deployment has placed no task beside those that a rollback wants, or was stopped for
/// that. A further deployment would find no room either, while a stop keeps those tasks.
fn lacks_room(target: &Target, service: &Service, now: Timestamp) -> bool {
    const PLACING: Duration = Duration::from_mins(2);
    let is_wanted = |it: &Deployment| target.wanted.definition.is(&it.definition);
    let is_unplaced = |it: &Deployment| {
        !is_wanted(it) && it.running + it.failed_tasks == 0 && it.created_at + PLACING <= now
    };
    target.obstruction.as_ref().is_some_and(|it| it.stopped.is_some())
        || (service.primary().is_some_and(is_unplaced)
            && service.deployments.iter().any(|it| is_wanted(it) && it.running > 0))
}

/// Whether gatepost has sent the service an update that this read may not show.
fn is_read_behind(target: &Target, service: &Service, now: Timestamp) -> bool {
    let is_unseen = |sent| {
        now < sent + READ_AGE
            && service.deployments.iter().all(|it| with_margin(it.created_at) < sent)
            && service.deployments.iter().all(|it| with_margin(it.updated_at) < sent)
    };
    let unanswered = target.update.last.filter(|_| target.update.unanswered).map(|send| send.at);
    target.before.is_newer_than(service, now)
        || target.before.unseen.into_iter().chain(unanswered).any(is_unseen)
}
