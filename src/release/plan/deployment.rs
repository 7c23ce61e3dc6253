//! What a read of a service means for a release's update of it.

use jiff::Timestamp;

use crate::deployment::{Aim, Followed, Standing, Trace};
use crate::model::{DefinitionArn, Deployment, Service, ServiceDeployment};
use crate::release::record::{Setback, Target, TargetState};

/// Looks in a read for an update that had no answer.
pub fn trace(target: &mut Target, service: &Service, now: Timestamp, is_patient: bool) {
    let TargetState::Updating { before } = target.state.clone() else { return };
    let (wanted, keeps_revision) = (target.definition().clone(), target.keeps_revision());
    let aim = Aim { is_wanted: &|it: &DefinitionArn| *it == wanted, keeps_revision };
    match target.update.trace(aim, &before, service, now, is_patient) {
        Trace::Made(ours) => {
            let followed =
                Followed { is_unproven: keeps_revision, ..Followed::new(ours, true, now) };
            target.state = TargetState::Deploying(followed);
            target.before.note_replaced(service.last_completed(Some(ours)));
        }
        Trace::Awaited => {}
        Trace::Lost { overtaken_by: Some(primary) } => displace(target, primary, None),
        Trace::Lost { overtaken_by: None } => target.state = TargetState::Untouched,
    }
}

/// Brings a target that is deploying up to date with a read.
pub fn follow(
    target: &mut Target,
    service: &Service,
    record: Option<&ServiceDeployment>,
    now: Timestamp,
) {
    let (wanted, keeps_revision) = (target.definition().clone(), target.keeps_revision());
    let aim = Aim { is_wanted: &|it: &DefinitionArn| *it == wanted, keeps_revision };
    let TargetState::Deploying(followed) = &mut target.state else { return };
    match followed.judge(aim, service, record, now) {
        Standing::Unseen | Standing::UnderWay => {}
        Standing::Deployed => target.state = TargetState::Deployed(followed.clone()),
        Standing::Failed(why) if followed.ours => {
            let reason = format!("failed its deployment, and was not rolled back ({why})");
            target.fail(Setback::Failed, &reason);
        }
        Standing::Failed(why) => {
            let reason = format!(
                "was on {} already, with a failed deployment ({why}); ForceNewDeployment tries again",
                wanted.name()
            );
            target.fail(Setback::Failed, &reason);
        }
        Standing::Replaced { by, failure } => displace(target, by, failure),
    }
}

fn displace(target: &mut Target, primary: &Deployment, failure: Option<&str>) {
    if failure.is_none() && target.is_foreign(&primary.definition) {
        return moved(target, primary);
    }
    let why = failure.map(|why| format!(" ({why})")).unwrap_or_default();
    target
        .fail(Setback::Reverted, &format!("was rolled back to {}{why}", primary.definition.name()));
}

pub fn moved(target: &mut Target, primary: &Deployment) {
    let reason = format!("was moved to {} by something else", primary.definition.name());
    target.fail(Setback::Moved, &reason);
}

/// For a service that the release has yet to update: whether somebody else has moved it.
pub fn was_moved(target: &Target, service: &Service, now: Timestamp) -> bool {
    !target.before.is_newer_than(service, now)
        && service.primary().is_some_and(|primary| target.is_foreign(&primary.definition))
}
