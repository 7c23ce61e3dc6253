//! Putting services and families back: as a rollback, or as a release that has failed.

use std::mem::replace;

use super::{Call, Flow, Planner, Wait, WayBack};
use crate::model::{Code, Error};
use crate::release::record::{
    Extent, Failure, Registration, RegistrationState, Retreat, Setback, Target,
};

impl Planner<'_> {
    /// It puts back all that it can before it fails for the rest.
    pub(super) fn go_back(&mut self) -> Flow {
        if self.release.retreat().is_some_and(|retreat| retreat.abandoned.is_none()) {
            return self.retry(Call::FindWayBack);
        }
        // Registering can be slow, and a shift of traffic to the bad code must stop at once.
        if self
            .release
            .work
            .changes
            .families
            .iter()
            .any(|it| !it.is_publication() && it.is_unfinished())
        {
            self.make(Call::ReadServices)?;
            self.clear_ways()?;
        }
        self.register(|registration| !registration.is_publication())?;
        self.deploy()?;
        let undoing = self.release.work.changes.undoing.clone().unwrap_or_default();
        if let Some(flight) = undoing.not_before.filter(|it| it.may_arrive(self.now)) {
            return self.wait(Wait::Unanswered, flight.arrives_by());
        }
        self.register(Registration::is_publication)?;
        let is_for_stack = self.release.rollback().is_some_and(|rollback| rollback.is_for_stack);
        if is_for_stack {
            self.fail_by_service()?;
            return self.end(None);
        }
        self.verify()?;

        let refused = self.release.work.changes.publications().filter_map(|it| match &it.state {
            RegistrationState::Failed(why) => {
                Some(format!("the family {} was not put back: {why}", it.family()))
            }
            RegistrationState::Due | RegistrationState::Sending(_) | RegistrationState::Done(_) => {
                None
            }
        });
        let stranded: Vec<_> = undoing.stranded.iter().cloned().chain(refused).collect();
        let is_whole = stranded.is_empty();
        self.end((!is_whole).then(|| Failure::new(Code::DeploymentFailed, stranded.join("; "))))
    }

    /// Whether a failure of a service or a check would now be followed by a rollback.
    pub(super) fn would_roll_back(&self) -> bool {
        self.release.policy().rolls_back
            && self.release.is_in_progress()
            && !self.release.is_going_back()
    }

    /// For the failure of a service or a check. Somebody else's move is none of the release's to
    /// undo, unless something else has failed too.
    pub(super) fn fail_or_roll_back(&mut self, cause: Failure) -> Flow {
        let changes = &self.release.work.changes;
        let setbacks = || changes.services.iter().filter_map(Target::setback);
        let is_others_doing =
            setbacks().next().is_some() && setbacks().all(|it| it == Setback::Moved);
        let extent = if !changes.have_begun() || self.release.is_going_back() {
            None
        } else if self.would_roll_back() && !is_others_doing {
            Some(Extent::Everything)
        } else {
            setbacks().any(|it| it == Setback::Reverted).then_some(Extent::FollowingEcs)
        };
        let is_in_progress = self.release.is_in_progress();
        let Some((extent, deploy)) =
            extent.filter(|_| is_in_progress).zip(self.release.deploy_mut())
        else {
            return self.fail(cause);
        };
        deploy.retreat = Some(Retreat { cause: Some(cause), extent, abandoned: None });
        self.retry(Call::FindWayBack)
    }

    pub(super) fn record_way_back(&mut self, result: &Result<WayBack, Error>) {
        if !self.release.is_in_progress() || self.release.way_back().is_some() {
            return;
        }
        let WayBack { changes, warnings } = match result {
            Ok(way_back) => way_back.clone(),
            Err(error) => return self.give_up("no way back was found", error),
        };
        let is_idle = changes.services.is_empty() && changes.families.is_empty();
        let stranded =
            changes.undoing.iter().flat_map(|undoing| undoing.stranded.clone()).collect::<Vec<_>>();
        let abandoned = (!is_idle).then(|| replace(&mut self.release.work.changes, changes));
        self.release.work.warnings.extend(warnings);
        let Some(deploy) = self.release.deploy_mut() else { return };
        if let Some(retreat) = &mut deploy.retreat {
            retreat.abandoned = abandoned;
        }
        if let Some(mut cause) =
            deploy.retreat.take_if(|_| is_idle).and_then(|retreat| retreat.cause)
        {
            cause
                .details
                .extend(stranded.iter().map(|what| format!("It was not rolled back: {what}.")));
            self.release.end(Some(cause), self.now);
        }
    }
}
