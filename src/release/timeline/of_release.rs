//! The entries that follow from a release's record. Pure.

use jiff::Timestamp;

use super::{Checks, Course, Entry, Maker, Mark, Snapshot, Subject};
use crate::model::Digests;
use crate::release::record::{
    Changes, Kind, Phase, Registration, RegistrationState, Release, Replaced, Setback, Step,
    Target, TargetState, Verdict,
};

pub fn entries(release: &Release) -> Vec<(Subject, Entry)> {
    let mut entries = Vec::new();
    for changes in release.legs() {
        if changes.have_begun() {
            let leg = Leg { release, changes };
            entries.extend(changes.services.iter().map(|target| leg.service(target)));
            let families = changes.families.iter().enumerate();
            entries.extend(families.filter_map(|(index, it)| leg.family(index, it)));
        }
    }
    entries
}

/// What a release set out to change, or what it changes on its way back.
struct Leg<'a> {
    release: &'a Release,
    changes: &'a Changes,
}

impl Leg<'_> {
    fn mark(&self) -> Mark {
        let deploy = self.release.deploy();
        Mark {
            id: self.release.id.clone(),
            version: self.release.version().cloned(),
            provenance: self.release.provenance().cloned(),
            actor: self.release.author.actor.clone(),
            is_restart: self.release.kind == Kind::Restart,
            variables: deploy
                .filter(|_| self.changes.undoing.is_none())
                .map(|it| it.variables.clone())
                .unwrap_or_default(),
            lock: self.release.lock.clone(),
            lock_source: deploy.map(|deploy| deploy.lock_source).unwrap_or_default(),
            succeeded_at: None,
            returns_to: self.changes.undoing.as_ref().map(|undoing| undoing.moment),
            services: Vec::new(),
            families: Vec::new(),
            published_families: Vec::new(),
            published: false,
            registered: false,
        }
    }

    fn name(&self, index: usize) -> String {
        let leg = if self.changes.undoing.is_some() { "back" } else { "on" };
        format!("{}#{leg}#{index:02}", self.release.id)
    }

    fn checks(&self) -> Checks {
        let checks =
            || self.release.work.steps_in(Phase::Check).filter(|_| self.changes.undoing.is_none());
        // A check that a cancellation has stopped says nothing of the code.
        let was_stopped = self.release.ending.as_ref().is_some_and(|ending| ending.stops_step);
        let has_failed =
            |step: &Step| matches!(step.verdict(), Some(Verdict::Failed(_) | Verdict::Unknown));
        if checks().all(Step::is_cleared) {
            Checks::Passed
        } else if checks().any(has_failed) && !was_stopped {
            Checks::Failed
        } else {
            Checks::Unfinished
        }
    }

    fn succeeded_at(&self) -> Option<Timestamp> {
        let ending = self.release.ending.as_ref().filter(|ending| ending.failure.is_none())?;
        let places = self.changes.families.iter().filter_map(|registration| registration.at);
        Some(places.fold(ending.at.max(self.changes.at), Timestamp::max))
    }

    fn service(&self, target: &Target) -> (Subject, Entry) {
        let published = self.changes.publications().filter(|_| self.changes.undoing.is_none());
        let mark = Mark {
            succeeded_at: self.succeeded_at(),
            services: self.changes.service_names().into_iter().collect(),
            families: self.changes.family_names().into_iter().collect(),
            published_families: published.map(|it| it.family().to_owned()).collect(),
            ..self.mark()
        };
        let is_deployed_anew = target.is_forced || !target.keeps_revision();
        let deployment = target.deployment().cloned();
        let began =
            deployment.as_ref().map(|it| it.created_at).or(target.update.last.map(|it| it.at));
        let entry = Entry {
            at: self.changes.at,
            name: self.name(0),
            by: Maker::Release(Box::new(mark)),
            replaced: target.before.replaced.clone(),
            state: Snapshot::of(&target.wanted),
            code: target.code.keys().filter(|_| is_deployed_anew).cloned().collect(),
            course: course(target),
            checks: self.checks(),
            began: began.unwrap_or(self.changes.at),
            deployment,
        };
        (Subject::Service(target.arn.name().to_owned()), entry)
    }

    fn family(&self, index: usize, registration: &Registration) -> Option<(Subject, Entry)> {
        let (at, wanted, services) =
            (registration.at?, &registration.wanted, &self.changes.services);
        let takers = services.iter().filter(|it| it.wanted.definition == wanted.definition);
        let mark = Mark {
            services: takers.map(|target| target.arn.name().to_owned()).collect(),
            published: registration.is_publication(),
            registered: registration.registered().is_none_or(|done| done.is_new),
            ..self.mark()
        };
        let pinned = wanted
            .images
            .iter()
            .filter(|(_, it)| it.digest().is_some() && self.changes.undoing.is_none());
        let is_good = self.changes.undoing.is_some() || services.iter().all(Target::is_deployed);
        let entry = Entry {
            at,
            name: self.name(index),
            by: Maker::Release(Box::new(mark)),
            replaced: (registration.follows.clone()).map(|definition| Replaced {
                definition,
                since: at,
                digests: Digests::new(),
            }),
            state: Snapshot::of(wanted),
            code: pinned.map(|(container, _)| container.clone()).collect(),
            course: match registration.state {
                RegistrationState::Due | RegistrationState::Failed(_) => Course::Untouched,
                RegistrationState::Sending(_) => Course::Requested,
                RegistrationState::Done(_) if is_good => Course::Deployed,
                RegistrationState::Done(_) => Course::Deploying,
            },
            checks: self.checks(),
            began: at,
            deployment: None,
        };
        Some((Subject::Family(registration.family().to_owned()), entry))
    }
}

fn course(target: &Target) -> Course {
    match &target.state {
        _ if !target.is_touched() => Course::Untouched,
        TargetState::Untouched | TargetState::Spared | TargetState::Updating { .. } => {
            Course::Requested
        }
        TargetState::Deploying(_) => Course::Deploying,
        TargetState::Deployed(_) => Course::Deployed,
        TargetState::Failed { setback: Setback::Reverted, .. } => Course::Reverted,
        TargetState::Failed { .. } => Course::Failed,
    }
}
