//! Updating services, and following their deployments.
//!
//! A service that seems to be on the revision already is updated too. That changes nothing if the
//! read was right, and the answer, unlike a read, is never stale.

use std::collections::BTreeMap;
use std::ops::ControlFlow::{Break, Continue};

use jiff::Timestamp;

use super::deployment::{follow, moved, trace, was_moved};
use super::progress::next_look;
use super::{Call, Flow, Next, Planner, Wait};
use crate::deployment::Followed;
use crate::model::{Fault, FaultKind, READ_LAG, RolloutState, Sending, Service};
use crate::release::record::{Binding, Failure, IfMoved, Setback, Target, TargetState};

impl Planner<'_> {
    /// Continues only once no service is left to wait for. Some may have failed.
    pub(super) fn deploy(&mut self) -> Flow {
        let services = &self.release.work.changes.services;
        let count = services.len();
        if services.iter().any(is_unfinished) {
            let is_followed = |target: &Target| matches!(target.state, TargetState::Deploying(_));
            let only_follows = services.iter().filter(|it| is_unfinished(it)).all(is_followed);
            self.end_if_superseded()?;
            // A crashing service sends many events, and each must not cost a read.
            if !(only_follows && self.observed.is_early && !self.observed.a_deployment_ended) {
                self.make(Call::ReadServices)?;
            }
            let mut due = Vec::new();
            for index in 0..count {
                due.extend(self.follow_service(index)?.then_some(index));
            }
            // If ECS refuses an update, a release that rolls back must spare the other services.
            if self.would_roll_back() {
                due.truncate(1);
            }
            if !self.gives_up() {
                self.update(&due)?;
            }
        }
        (0..count).try_for_each(|index| self.note_progress(index))?;

        let (services, gives_up) = (&self.release.work.changes.services, self.gives_up());
        let awaits_details =
            |target: &Target| target.progress.as_ref().is_some_and(|it| !it.is_final);
        let mut awaited = services.iter().filter(|target| !gives_up || target.has_failed());
        if awaited.any(|target| is_unfinished(target) || awaits_details(target)) {
            let updates = services.iter().filter_map(|target| target.update.last);
            let since = updates.map(|send| send.at).max().unwrap_or(self.release.accepted_at);
            let is_obstructed =
                |it: &Target| it.state == TargetState::Untouched && it.obstruction.is_some();
            let why = if services.iter().any(is_obstructed) {
                Wait::OtherDeployment
            } else {
                Wait::Deployment
            };
            return self.wait(why, next_look(since, self.now));
        }
        Continue(())
    }

    /// Once one service has failed, a release that rolls back neither updates nor awaits the
    /// others.
    fn gives_up(&self) -> bool {
        let mut setbacks = self.release.work.changes.services.iter().filter_map(Target::setback);
        self.would_roll_back() && setbacks.any(|setback| setback != Setback::Moved)
    }

    /// Callers get one answer, so the log of a failed task is fetched before the release ends.
    pub(super) fn fail_by_service(&mut self) -> Flow {
        let services = &self.release.work.changes.services;
        let failed = services.iter().find_map(|target| Some((target.setback()?, target)));
        let Some((setback, target)) = failed else { return Continue(()) };
        let what = match (self.release.way_back(), setback) {
            (Some(_), _) => format!("{} could not be put back", target.arn.name()),
            (None, Setback::Moved | Setback::WrongDigest) => {
                format!("{} did not stay as the release wanted it", target.arn.name())
            }
            (None, Setback::Failed | Setback::Denied | Setback::Reverted) => {
                format!("{} was not deployed", target.definition().name())
            }
        };
        let mut failure = Failure::new(setback.code(), what);
        if services.iter().any(|target| target.failed_task().is_some()) {
            self.make(Call::ReadServiceLogs)?;
            let tail = self.observed.tail.clone().unwrap_or_default();
            (failure.details, failure.log_tail) = (vec![tail.location], tail.lines);
        }
        self.fail_or_roll_back(failure)
    }

    /// Takes in the read of a service, and says whether it is to be updated now.
    fn follow_service(&mut self, index: usize) -> Flow<bool> {
        let Some(observed) = &self.observed.services else { return Continue(false) };
        let (gives_up, is_going_back) = (self.gives_up(), self.release.is_going_back());
        let target = &mut self.release.work.changes.services[index];
        if !is_unfinished(target) {
            return Continue(false);
        }
        let Some((service, primary)) =
            observed.get(&target.arn).and_then(|s| Some((s, s.primary()?)))
        else {
            target.fail(Setback::Failed, "is no longer an active service");
            return Continue(false);
        };
        trace(target, service, self.now, target.is_forced || service.strategy.shifts_traffic);
        if matches!(&target.state, TargetState::Deploying(it) if it.needs_record(service)) {
            self.make(Call::ReadRecord { service: index })?;
        }
        let target = &mut self.release.work.changes.services[index];
        follow(target, service, self.observed.records.get(&index), self.now);
        let is_due =
            target.state == TargetState::Untouched && !gives_up && self.clear_way(index)?;
        let target = &mut self.release.work.changes.services[index];

        let updated =
            |call: &Call| matches!(call, Call::UpdateServices(sent) if sent.contains_key(&index));
        // An earlier release's update may be on its way, and must not land after ours.
        if !is_due || target.update.must_wait(self.now) || self.observed.made.iter().any(updated) {
            return Continue(false);
        }
        match (was_moved(target, service, self.now), target.before.if_moved) {
            (false, _) => {}
            (true, IfMoved::Replace) => {
                target.before.definition = primary.definition.clone();
                target.before.note_replaced(service.last_completed(None));
            }
            (true, IfMoved::Fail) => {
                moved(target, primary);
                return Continue(false);
            }
            (true, IfMoved::Spare) => {
                target.state = TargetState::Spared;
                return Continue(false);
            }
        }
        // An earlier try at the same rollback has failed, and ECS would not try again by itself.
        let has_failed = matches!(primary.rollout, RolloutState::Failed(_));
        target.is_forced |=
            is_going_back && has_failed && primary.definition == *target.definition();
        Continue(true)
    }

    fn update(&mut self, due: &[usize]) -> Flow {
        let mut sends = BTreeMap::new();
        for &index in due {
            let target = &mut self.release.work.changes.services[index];
            let deployments =
                self.observed.service(&target.arn).into_iter().flat_map(|it| &it.deployments);
            target.state =
                TargetState::Updating { before: deployments.map(|it| it.id.clone()).collect() };
            sends.insert(index, target.update.record(self.now, self.deadline));
        }
        if sends.is_empty() { Continue(()) } else { Break(Next::Call(Call::UpdateServices(sends))) }
    }

    pub(super) fn record_update(
        &mut self,
        index: usize,
        send: Sending,
        result: &Result<Service, Fault>,
    ) {
        let is_going_back = self.release.is_going_back();
        // A release that has turned to rolling back since may have fewer services now.
        let Some(target) = self.release.work.changes.services.get_mut(index) else { return };
        if !target.update.record_answer(send, result, self.now) {
            return;
        }
        let TargetState::Updating { before } = target.state.clone() else { return };
        match result {
            Ok(service) => note_answer(target, service, &before, send, is_going_back, self.now),
            Err(fault) if fault.is_transient() => target.state = TargetState::Untouched,
            Err(fault) => {
                let denied = fault.kind == FaultKind::Denied;
                let stands = if target.update.in_doubt {
                    format!("may have been sent to {}", target.definition().name())
                } else {
                    target.update.last = None;
                    format!("stays on {}", target.before.definition.name())
                };
                let is_express = self.observed.service(&target.arn).is_some_and(|it| it.is_express);
                let why = if is_express && !denied {
                    ", since ECS manages it in Express Mode"
                } else {
                    ""
                };
                let setback = if denied { Setback::Denied } else { Setback::Failed };
                target.fail(setback, &format!("{stands}{why}: {fault}"));
            }
        }
    }

    /// For an ended release: continues once none of its changes can still arrive.
    pub(super) fn await_unanswered_calls(&mut self) -> Flow {
        let Some(until) = self.in_flight_until() else { return Continue(()) };
        if self.now < until {
            return self.wait(Wait::Unanswered, until);
        }
        if !self.release.work.changes.services.iter().any(|target| target.update.unanswered) {
            return Continue(());
        }
        self.make(Call::ReadServices)?;
        if self.observed.services.is_none() && self.now < until + READ_LAG {
            return self.poll(Wait::Aws, until);
        }
        let targets = self.release.work.changes.services.iter_mut();
        for target in targets.filter(|target| target.update.unanswered) {
            if let Some(service) = self.observed.service(&target.arn) {
                trace(target, service, self.now, false);
                follow(target, service, None, self.now);
            }
            target.update.unanswered = false;
        }
        Continue(())
    }
}

/// Takes in ECS's answer to an update. `before` has the deployments that were read before it.
fn note_answer(
    target: &mut Target,
    service: &Service,
    before: &[String],
    send: Sending,
    is_going_back: bool,
    now: Timestamp,
) {
    let Some(primary) = service.primary().filter(|it| it.definition == *target.definition()) else {
        let reason =
            format!("was updated, but ECS began no deployment of {}", target.definition().name());
        return target.fail(Setback::Failed, &reason);
    };
    let ours = !before.contains(&primary.id)
        && (target.update.in_doubt || !send.follows(primary.created_at));
    let has_tags = target.code.values().any(|binding| *binding != Binding::Definition);
    // ECS has gone back to a deployment whose digests the rollback knows.
    let has_returned = is_going_back && target.obstruction.is_some();
    if !(ours || target.keeps_revision() || target.update.in_doubt || has_returned)
        && has_tags
        && primary.rollout == RolloutState::Completed
    {
        // It was on the revision after all, and nothing says what its tags held then.
        (target.before.definition, target.is_forced) = (primary.definition.clone(), true);
        target.state = TargetState::Untouched;
        return;
    }
    target.state = TargetState::Deploying(Followed::new(primary, ours, now));

    if ours || !target.update.in_doubt {
        target.before.note_replaced(service.last_completed(ours.then_some(primary)));
    }

    // The read before the update was too old to show a move, and this answer cannot be.
    let known_since = target.before.deployment.as_ref().map(|known| known.created_at);
    let replaced =
        service.deployments.iter().filter(|it| !it.primary).max_by_key(|it| it.created_at);
    let theirs = replaced
        .filter(|it| target.is_foreign(&it.definition) && Some(it.created_at) > known_since);
    if let (IfMoved::Fail, Some(theirs)) = (target.before.if_moved, theirs) {
        let (theirs, ours) = (theirs.definition.name(), primary.definition.name());
        let reason = format!(
            "was moved to {theirs} by something else, too late for the release to see, and is now \
             going to {ours}, which lacks that change"
        );
        target.fail(Setback::Moved, &reason);
    }
}

fn is_unfinished(target: &Target) -> bool {
    matches!(
        target.state,
        TargetState::Untouched | TargetState::Updating { .. } | TargetState::Deploying(_)
    )
}
