//! What a release may do, but its sender probably does not want. Each says what to do about it.

use super::Resolver;
use crate::model::{Image, clip, listed, quoted};
use crate::release::record::{Step, Target, Work};
use crate::release::timeline::Course;

impl Resolver<'_> {
    pub(super) fn warnings(&self, work: &Work) -> Vec<String> {
        let mut named = self.spec.clone();
        let mut warnings: Vec<_> =
            named.references_mut().filter_map(|reference| self.passed_over(reference)).collect();
        warnings.dedup();
        warnings.extend(self.warnings_of_run(work));
        warnings.extend(work.steps.iter().filter_map(|step| self.without_image(step)));
        for target in &work.changes.services {
            warnings.extend(self.old_image(target));
            warnings.extend(self.no_circuit_breaker(target));
            warnings.extend(self.other_lock(target));
        }
        warnings.extend(self.no_service_connect(work));
        warnings.extend(work.steps.iter().find_map(|step| self.no_role_for_logs(work, step)));
        warnings
            .extend(self.account.given.values().flat_map(|given| self.warnings_of_given(given)));

        warnings
    }

    /// For a revision that the spec names. `Base` settles this for one that it does not.
    fn passed_over(&self, reference: &str) -> Option<String> {
        let named = self.account.definitions.get(reference)?;
        let latest = self.account.latest(named)?;
        let is_used = self.drafts.iter().any(|draft| draft.source.arn == latest.arn);
        let (ours, newer) = (named.arn.name(), latest.arn.name());
        let is_passed_over = latest.arn.revision()? > named.arn.revision()? && !is_used;
        (is_passed_over && named.document.settings() != latest.document.settings()).then(|| {
            format!(
                "This release uses {ours}, but {newer} is newer and differs in more than its \
                 images. To release its changes too, give {newer} as TaskDefinition."
            )
        })
    }

    fn other_lock(&self, target: &Target) -> Option<String> {
        let (name, stated) = (target.arn.name(), self.spec.lock.as_ref()?);
        let remembered = self.account.timelines.service(name).remembered_lock()?;
        (remembered != stated).then(|| {
            format!(
                "The last release of {name} used the lock {}, and this one uses {}. Steps on \
                 different locks can overlap, so give one Lock to all that share a database.",
                quoted(remembered),
                quoted(stated)
            )
        })
    }

    fn without_image(&self, step: &Step) -> Option<String> {
        let own = step.image().filter(|_| !self.images.is_empty())?.name();
        let gets_one =
            step.code.values().any(|runs| self.images.iter().any(|image| image == runs.name()));
        let is_given = self.drafted(&step.definition).source.arn.is_given();
        (!gets_one && !is_given).then(|| {
            format!(
                "The step {} does not get {}: it runs {own}. If it should run the new code, give \
                 it a TaskDefinition or Container that uses the new image.",
                step.name,
                clip(&listed(self.images.iter()), 600),
            )
        })
    }

    fn no_role_for_logs(&self, work: &Work, step: &Step) -> Option<String> {
        let definition = &self.drafted(&step.definition).definition;
        let needs_role = step.edits.logs.is_some() && work.placement.is_fargate();
        (needs_role && definition.execution_role.is_none()).then(|| {
            format!(
                "{} has no executionRoleArn, without which Fargate cannot capture the logs of the \
                 step {}. Give it a role that may write to the stack's StepLogGroupArn.",
                step.definition.arn().name(),
                step.name
            )
        })
    }

    fn old_image(&self, target: &Target) -> Option<String> {
        let (name, timeline) =
            (target.arn.name(), self.account.timelines.service(target.arn.name()));
        let current = &timeline.current()?.state.images;
        let returns = |(container, image): &(&String, &Image)| {
            let mut live = timeline.changes().filter(|entry| entry.course == Course::Deployed);
            current.get(*container).is_some_and(|now| {
                // A tag that is live with another digest says nothing of what it held before.
                let was_live = |old: &Image| {
                    old.is(image) || (old.may_be(image) && now.name() != image.name())
                };
                !now.may_be(image) && live.any(|entry| entry.state.images.values().any(was_live))
            })
        };
        let (_, old) = target.wanted.images.iter().find(returns)?;
        Some(format!(
            "{name} returns to {}, which a later deployment had replaced. If you do not mean to go \
             back, check for an old pipeline run or an old task definition.",
            old.name()
        ))
    }

    fn no_circuit_breaker(&self, target: &Target) -> Option<String> {
        let service = self.account.service(target.arn.as_str())?;
        (!service.has_circuit_breaker).then(|| {
            format!(
                "{} has no circuit breaker, so a deployment whose tasks keep failing would hold \
                 the lock until the release's Timeout. Enable its deploymentCircuitBreaker.",
                target.arn.name()
            )
        })
    }

    fn no_service_connect(&self, work: &Work) -> Option<String> {
        let service = self.launch_service().filter(|_| !work.steps.is_empty())?;
        service.uses_service_connect.then(|| {
            format!(
                "{} uses Service Connect, which ECS gives only to a service's own tasks. A step \
                 cannot resolve Service Connect names, so give it ordinary DNS names.",
                service.arn.name()
            )
        })
    }
}
