//! A release checks its work: that what it builds on is still there, and that ECS has what it asked
//! for.

use std::ops::ControlFlow::Continue;
use std::time::Duration;

use super::deployment::{moved, was_moved};
use super::{Call, Flow, Planner, Wait};
use crate::model::{Code, Image, Inspection, Inspections, READ_LAG, Service, Task, elapsed};
use crate::release::record::{
    Binding, Failure, IfMoved, Restarted, Setback, Step, Target, TargetState, Work,
};

/// After this long without ECR, only the check of the deployed tasks is left to catch a moved tag.
const ECR_GRACE: Duration = Duration::from_mins(5);

impl Planner<'_> {
    /// Before the first change: fails the release if that would undo somebody else's, or would give
    /// a service other code than the steps ran.
    pub(super) fn verify_start(&mut self) -> Flow {
        let changes = &self.release.work.changes;
        if changes.services.is_empty() || changes.services.iter().any(Target::is_touched) {
            return Continue(());
        }
        self.end_if_superseded()?;
        self.await_restarts()?;
        self.read_services()?;
        for target in &mut self.release.work.changes.services {
            let service =
                self.observed.service(&target.arn).filter(|it| was_moved(target, it, self.now));
            if let (IfMoved::Fail, Some(primary)) =
                (target.before.if_moved, service.and_then(Service::primary))
            {
                moved(target, primary);
            }
        }
        self.fail_by_service()?;
        self.await_clear_ways()?;
        self.verify_tags()
    }

    fn read_services(&mut self) -> Flow {
        self.make(Call::ReadServices)?;
        if self.observed.services.is_some() { Continue(()) } else { self.poll(Wait::Aws, self.now) }
    }

    /// A service gets whatever a tag holds when its first task starts.
    pub(super) fn verify_tags(&mut self) -> Flow {
        if self.release.work.loose_tags.is_empty() {
            return Continue(());
        }
        self.make(Call::InspectTags)?;
        let Some(tags) = &self.observed.tags else {
            let since = self.troubled_since();
            let has_waited = elapsed(since, self.now) >= ECR_GRACE;
            return if has_waited { Continue(()) } else { self.poll(Wait::Aws, since) };
        };
        match self.release.work.steps.iter().find_map(|step| other_code(step, tags)) {
            Some(what) => self.fail(Failure::new(Code::Conflict, what)),
            None => Continue(()),
        }
    }

    /// Continues only once a read has shown each service on its revision, and with its code.
    pub(super) fn verify(&mut self) -> Flow {
        let count = self.release.work.changes.services.len();
        if count == 0 {
            return Continue(());
        }
        self.await_restarts()?;
        self.read_services()?;
        let mut is_shown = true;
        for index in 0..count {
            is_shown &= self.verify_service(index)?;
        }
        self.fail_by_service()?;
        if is_shown { Continue(()) } else { self.poll(Wait::Deployment, self.now) }
    }

    /// Fails a deployed service that is not as it should be. Says whether the reads could tell.
    fn verify_service(&mut self, index: usize) -> Flow<bool> {
        let target = &mut self.release.work.changes.services[index];
        let TargetState::Deployed(followed) = target.state.clone() else { return Continue(true) };
        let service = self.observed.service(&target.arn);
        let Some((service, primary)) = service.and_then(|it| Some((it, it.primary()?))) else {
            target.fail(Setback::Moved, "is no longer an active service");
            return Continue(true);
        };
        if followed.is_newer_than(service, self.now) {
            return Continue(false);
        }
        let is_restarted = target.restart == Some(Restarted::On(primary.definition.clone()));
        if primary.definition != *target.definition() && !is_restarted {
            moved(target, primary);
            return Continue(true);
        }
        // A definition that names the digest leaves ECS no choice.
        if primary.running == 0 || !target.code.values().any(|it| *it == Binding::Deployment) {
            return Continue(true);
        }
        self.make(Call::ReadServiceTasks { service: index })?;
        let read = self.observed.service_tasks.get(&index).into_iter().flatten();
        let tasks: Vec<_> = read.filter(|task| task.started_by == primary.id).collect();
        let wrong =
            wrong_image(&self.release.work, &self.release.work.changes.services[index], &tasks);
        let target = &mut self.release.work.changes.services[index];
        if let Some(image) = wrong {
            let is_own = primary.id == followed.deployment;
            let reason = format!(
                "runs another digest of {image} than the release's, since that tag was pushed over"
            );
            target.fail(if is_own { Setback::WrongDigest } else { Setback::Moved }, &reason);
        }
        for (container, digest) in tasks.iter().flat_map(|task| task.digests()) {
            let bound = target.code.get(&container) == Some(&Binding::Deployment);
            if let Some(image) = target.wanted.images.get_mut(&container).filter(|_| bound) {
                // The timeline is to have what runs, whatever was wanted.
                image.correct(&digest);
            }
        }
        Continue(!tasks.is_empty() || elapsed(primary.updated_at, self.now) >= READ_LAG)
    }

    /// Holds back the first `After` step until nothing runs the old code.
    pub(super) fn await_old_tasks(&mut self) -> Flow {
        self.make(Call::FindOldTasks)?;
        if self.observed.has_old_tasks == Some(false) {
            Continue(())
        } else {
            self.poll(Wait::OldTasks, self.now)
        }
    }
}

/// Why one of `tags` cannot be trusted to hold the code of `step`.
fn other_code(step: &Step, tags: &Inspections) -> Option<String> {
    step.code.values().find_map(|image| {
        let tag = image.name();
        match tags.get(tag)? {
            Inspection::Unknown(_) => None,
            Inspection::Known(now) if now.digests().any(|it| image.has(it)) => None,
            Inspection::Known(_) if image.digest().is_none() => step.outcome().map(|_| {
                format!(
                    "{tag} could not be inspected at first, and ECS did not report which digest {} \
                     ran. It can be inspected now, so release it again",
                    step.title()
                )
            }),
            Inspection::Known(_) | Inspection::Missing => Some(format!(
                "{tag} was pushed over during the release, and no longer holds the code that the \
                 steps had"
            )),
        }
    })
}

/// The name of an image for which one of `tasks` reports another digest than it should have: the
/// one that was inspected or, for an unknown image, that a step ran.
fn wrong_image(work: &Work, target: &Target, tasks: &[&Task]) -> Option<String> {
    let mut reported = tasks.iter().flat_map(|task| task.digests());
    reported.find_map(|(container, digest)| {
        target.code.get(&container).filter(|binding| **binding == Binding::Deployment)?;
        let wanted = target.wanted.images.get(&container)?;
        let run = work.steps.iter().flat_map(|step| step.code.values());
        let mut known = run.filter(|it| it.name() == wanted.name()).chain([wanted]);
        let is_other = |image: &Image| image.digest().is_some() && !image.has(&digest);
        known.any(is_other).then(|| wanted.name().to_owned())
    })
}
