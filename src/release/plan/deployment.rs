//! What a read of a service means for a release's update of it.
//!
//! A read may be minutes old. The dates that ECS puts on deployments show whether a read is older
//! than the release's update.

use std::time::Duration;

use jiff::Timestamp;

use crate::model::{Deployment, READ_LAG, RolloutState, Service, with_margin};
use crate::release::record::{Followed, Sending, Setback, Target, TargetState};

/// Whether ECS dated something before `send` was recorded, however the two clocks differ.
pub fn predates(at: Timestamp, send: Sending) -> bool {
    with_margin(at) < send.at
}

/// Brings `target` up to date with a read of its service. An unanswered update that the read does
/// not show is treated as lost, once `patience` has passed since it could last have reached ECS.
pub fn learn(target: &mut Target, service: &Service, now: Timestamp, patience: Duration) {
    let Some(primary) = service.primary() else { return };
    if let (TargetState::Updating { before }, Some(send)) = (&target.state, target.update.last) {
        let is_new = |deployment: &Deployment| {
            !before.contains(&deployment.id) && !predates(deployment.created_at, send)
        };
        // ECS's rollback of a forced deployment is new too, and has the same revision. It is later.
        let may_be_ours = |it: &&Deployment| {
            is_new(it)
                && it.definition == *target.definition()
                && (!target.keeps_revision() || it.created_at <= with_margin(send.deadline))
        };
        let ours = service.deployments.iter().filter(may_be_ours).min_by_key(|it| it.created_at);
        if let Some(ours) = ours {
            target.state = TargetState::Deploying(Followed::new(ours, true, now));
            target.before.note_replaced(service.last_completed(Some(ours)));
        } else if now >= with_margin(send.deadline) + patience {
            if is_new(primary) {
                displace(target, primary);
            } else {
                target.state = TargetState::Untouched;
            }
            target.update.unanswered = false;
            target.update.in_doubt |= now < with_margin(send.deadline) + READ_LAG;
        }
    }
    if let TargetState::Deploying(following) = target.state.clone() {
        follow(target, following, service, primary, now);
    }
}

fn follow(
    target: &mut Target,
    following: Followed,
    service: &Service,
    primary: &Deployment,
    now: Timestamp,
) {
    target.state = TargetState::Deploying(following.clone());
    if following.is_newer_than(service, now) {
        return;
    }
    let listed =
        service.deployments.iter().find(|deployment| deployment.id == following.deployment);
    // After a forced deployment of the same revision, another one of it may be the rollback.
    let redeployed = primary.definition == *target.definition()
        && primary.created_at > following.created_at
        && !(following.ours && target.keeps_revision());
    match listed.map(|deployment| (&deployment.rollout, deployment.primary)) {
        Some((RolloutState::Failed(why), true)) if following.ours => {
            let reason = format!("failed its deployment, and was not rolled back ({why})");
            target.fail(Setback::Failed, &reason);
        }
        Some((RolloutState::Failed(why), true)) => {
            let reason = format!(
                "was on {} already, with a failed deployment ({why}); ForceNewDeployment tries again",
                target.definition().name()
            );
            target.fail(Setback::Failed, &reason);
        }
        Some((RolloutState::Failed(why), false)) => {
            let reason = format!("was rolled back to {} ({why})", primary.definition.name());
            target.fail(Setback::Reverted, &reason);
        }
        Some((RolloutState::Completed, true)) => target.state = TargetState::Deployed(following),
        Some((RolloutState::InProgress, true)) => {}
        Some((_, false)) | None if redeployed => {
            follow(target, Followed::new(primary, false, now), service, primary, now);
        }
        Some((_, false)) | None => displace(target, primary),
    }
}

fn displace(target: &mut Target, primary: &Deployment) {
    if target.is_foreign(&primary.definition) {
        moved(target, primary);
    } else {
        target
            .fail(Setback::Reverted, &format!("was rolled back to {}", primary.definition.name()));
    }
}

pub fn moved(target: &mut Target, primary: &Deployment) {
    let reason = format!("was moved to {} by something else", primary.definition.name());
    target.fail(Setback::Moved, &reason);
}

/// For a service that the release has yet to update: whether somebody else has moved it.
pub fn was_moved(target: &Target, service: &Service, now: Timestamp) -> bool {
    let is_stale =
        target.before.deployment.as_ref().is_some_and(|it| it.is_newer_than(service, now));
    !is_stale && service.primary().is_some_and(|primary| target.is_foreign(&primary.definition))
}
