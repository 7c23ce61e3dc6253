//! Updating services, and following their deployments.
//!
//! UpdateService has no token. So a call with no answer is sent again only once it can no longer
//! arrive, and the service shows no sign of it.

use std::ops::ControlFlow::{Break, Continue};

use jiff::Timestamp;

use super::{Flow, Halt, Next, Planner, Wait};
use crate::model::{
    Code, Deployment, Fault, FaultKind, READ_LAG, Rollout, Service, elapsed, settled,
};
use crate::release::ledger::ServiceNote;
use crate::release::record::{Failure, Followed, Send, StepState, Target, TargetState};
use crate::release::seen::Call;

impl Planner<'_> {
    /// Continues only once every service is deployed.
    pub(super) fn deploy(&mut self) -> Flow {
        if self.release.work.services.iter().any(is_unfinished) {
            self.yield_to_hotfix()?;
            self.make(Call::ReadServices)?;
            (0..self.release.work.services.len()).try_for_each(|index| self.move_service(index))?;
        }
        let services = &self.release.work.services;
        if services.iter().any(is_unfinished) {
            let updates = services.iter().filter_map(|target| target.update);
            let since = updates.map(|send| send.at).max().unwrap_or(self.release.accepted_at);
            return self.poll(Wait::Deployment, since);
        }
        let failed = services.iter().find_map(|target| match &target.state {
            TargetState::Failed { code, .. } => Some((*code, target)),
            _ => None,
        });
        match failed {
            Some((code, target)) => self
                .fail(Failure::new(code, format!("{} was not deployed", target.definition.name()))),
            None => Continue(()),
        }
    }

    fn move_service(&mut self, index: usize) -> Flow {
        let Some(seen) = &self.seen.services else { return Continue(()) };
        let target = &mut self.release.work.services[index];
        if !is_unfinished(target) {
            return Continue(());
        }
        let Some((service, primary)) =
            seen.active.get(&target.arn).and_then(|s| Some((s, s.primary()?)))
        else {
            target.state = failed("is no longer an active service".into());
            return Continue(());
        };
        learn(target, service, primary, self.now);
        let updated =
            |call: &Call| matches!(call, Call::UpdateService { service, .. } if *service == index);
        if target.state != TargetState::Untouched || self.seen.made.iter().any(updated) {
            return Continue(());
        }
        let note = seen.notes.get(&target.arn);
        if target.only_from_previous {
            // The abandoned release's update may be on its way, and must not land after ours.
            if target.update.is_some_and(|theirs| self.now < settled(theirs.deadline)) {
                return Continue(());
            }
            if ![&target.previous, &target.definition].contains(&&primary.definition) {
                target.state = TargetState::Spared;
                return Continue(());
            }
        }
        target.previous = primary.definition.clone();
        if primary.definition == target.definition
            && !self.release.work.force
            && !may_be_stale(target, note, self.now)
        {
            target.state = TargetState::Deploying(followed(primary, false, self.now));
            learn(target, service, primary, self.now);
            return Continue(());
        }
        let send = Send {
            serial: target.update.map_or(1, |last| last.serial + 1),
            at: self.now,
            deadline: self.deadline,
        };
        target.state = TargetState::Updating {
            before: service.deployments.iter().map(|d| d.id.clone()).collect(),
        };
        (target.update, target.unanswered) = (Some(send), true);
        Break(Halt::Then(Next::Call(Call::UpdateService { service: index, send })))
    }

    pub(super) fn absorb_update(
        &mut self,
        index: usize,
        send: Send,
        result: &Result<Service, Fault>,
    ) {
        let target = &mut self.release.work.services[index];
        if target.update != Some(send)
            || result.as_ref().is_err_and(|fault| fault.kind == FaultKind::Unanswered)
        {
            return;
        }
        target.unanswered = false;
        let TargetState::Updating { before } = &target.state else { return };
        target.state = match result {
            Ok(service) => {
                match service.primary().filter(|primary| primary.definition == target.definition) {
                    Some(primary) => TargetState::Deploying(followed(
                        primary,
                        !before.contains(&primary.id),
                        self.now,
                    )),
                    None => failed(format!(
                        "was updated, but ECS began no deployment of {}",
                        target.definition.name()
                    )),
                }
            }
            Err(fault) if fault.may_pass() => TargetState::Untouched,
            Err(fault) => TargetState::Failed {
                code: if fault.kind == FaultKind::Denied {
                    Code::AccessDenied
                } else {
                    Code::DeploymentFailed
                },
                reason: format!("stays on {}: {fault}", target.previous.name()),
            },
        };
    }

    /// For an ended release: continues once none of its updates can still arrive.
    pub(super) fn account_for_updates(&mut self) -> Flow {
        let unanswered = self.release.work.services.iter().filter(|target| target.unanswered);
        let Some(until) =
            unanswered.filter_map(|target| Some(settled(target.update?.deadline))).max()
        else {
            return Continue(());
        };
        if self.now < until {
            return self.wait(Wait::Unanswered, until);
        }
        self.make(Call::ReadServices)?;
        if self.seen.services.is_none() && self.now < until + READ_LAG {
            return self.poll(Wait::Aws, until);
        }
        for target in self.release.work.services.iter_mut().filter(|target| target.unanswered) {
            let service = self.seen.services.as_ref().and_then(|seen| seen.active.get(&target.arn));
            if let Some((service, primary)) = service.and_then(|s| Some((s, s.primary()?))) {
                learn(target, service, primary, self.now);
            }
            target.unanswered = false;
        }
        Continue(())
    }

    /// Holds back the first step after the update until nothing runs the old code.
    pub(super) fn await_old_tasks(&mut self, first_after: usize) -> Flow {
        if self.release.work.steps[first_after].state != StepState::Pending {
            return Continue(());
        }
        self.yield_to_hotfix()?;
        self.make(Call::CountOldTasks)?;
        if self.seen.old_tasks == Some(0) {
            Continue(())
        } else {
            self.poll(Wait::OldTasks, self.now)
        }
    }
}

fn is_unfinished(target: &Target) -> bool {
    matches!(
        target.state,
        TargetState::Untouched | TargetState::Updating { .. } | TargetState::Deploying(_)
    )
}

/// Whether gatepost sent the service elsewhere so lately that a read may not show it. An update is
/// then sent anyway: it changes nothing if the read was right, and its answer is never stale.
fn may_be_stale(target: &Target, note: Option<&ServiceNote>, now: Timestamp) -> bool {
    note.filter(|note| note.definition != target.definition)
        .and_then(|note| note.updated_by)
        .is_some_and(|deadline| now < settled(deadline) + READ_LAG)
}

/// Brings `target` up to date with a read of its service.
fn learn(target: &mut Target, service: &Service, primary: &Deployment, now: Timestamp) {
    if let TargetState::Updating { before } = &target.state {
        let mut new =
            service.deployments.iter().filter(|deployment| !before.contains(&deployment.id));
        if let Some(ours) = new.find(|deployment| deployment.definition == target.definition) {
            target.state = TargetState::Deploying(followed(ours, true, now));
        } else if target.update.is_some_and(|send| now >= settled(send.deadline)) {
            target.unanswered = false;
            target.state = if before.contains(&primary.id) {
                TargetState::Untouched
            } else {
                displaced(target, primary)
            };
        }
    }
    if let TargetState::Deploying(following) = &target.state {
        target.state = follow(target, following, service, primary, now);
    }
}

fn follow(
    target: &Target,
    following: &Followed,
    service: &Service,
    primary: &Deployment,
    now: Timestamp,
) -> TargetState {
    let listed =
        service.deployments.iter().find(|deployment| deployment.id == following.deployment);
    // A read from before our deployment was made looks just like a finished rollback, but for its dates.
    let is_later =
        service.deployments.iter().any(|deployment| deployment.updated_at > following.created_at);
    let may_be_stale = following.ours && !is_later && elapsed(following.since, now) < READ_LAG;
    // After a forced deployment of the same revision, another one of it may be the rollback.
    let redeployed = primary.definition == target.definition
        && primary.created_at > following.created_at
        && !(following.ours && target.previous == target.definition);
    match listed.map(|deployment| (&deployment.rollout, deployment.primary)) {
        Some((Rollout::Failed(why), true)) if following.ours => {
            failed(format!("failed its deployment, and was not rolled back ({why})"))
        }
        Some((Rollout::Failed(why), true)) => failed(format!(
            "was on {} already, with a failed deployment ({why}); ForceNewDeployment tries again",
            target.definition.name()
        )),
        Some((Rollout::Failed(why), false)) => {
            failed(format!("was rolled back to {} ({why})", primary.definition.name()))
        }
        Some((Rollout::Completed, true)) => TargetState::Deployed(following.clone()),
        Some((Rollout::InProgress, true)) => TargetState::Deploying(following.clone()),
        None if may_be_stale => TargetState::Deploying(following.clone()),
        Some((_, false)) | None if redeployed => {
            follow(target, &followed(primary, false, now), service, primary, now)
        }
        Some((_, false)) | None => displaced(target, primary),
    }
}

fn followed(deployment: &Deployment, ours: bool, now: Timestamp) -> Followed {
    Followed {
        deployment: deployment.id.clone(),
        created_at: deployment.created_at,
        since: now,
        ours,
    }
}

fn displaced(target: &Target, primary: &Deployment) -> TargetState {
    let name = primary.definition.name();
    failed(if primary.definition == target.previous {
        format!("was rolled back to {name}")
    } else {
        format!("was moved to {name} by something else")
    })
}

fn failed(reason: String) -> TargetState {
    TargetState::Failed { code: Code::DeploymentFailed, reason }
}
