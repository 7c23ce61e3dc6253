//! What a release may do, but its sender probably does not want. Each says what to do about it.

use super::Resolver;
use crate::model::{Image, quoted};
use crate::release::record::{Step, Target, Work};
use crate::release::timeline::Course;

impl Resolver<'_> {
    pub(super) fn warnings(&self, work: &Work) -> Vec<String> {
        let mut warnings = self.warnings_of_run(work);
        for target in &work.changes.services {
            // Where builds have an order, an older one is refused or has been allowed.
            let is_ordered = self.origin.in_order.is_some() || self.spec.allow_older == Some(true);
            warnings.extend(self.old_image(target).filter(|_| !is_ordered));
            warnings.extend(self.other_lock(target));
            warnings.extend(self.dropped_variables(target));
        }
        warnings.extend(work.steps.iter().find_map(|step| self.no_role_for_logs(work, step)));
        for (name, why) in &self.unlabelled {
            if work.steps.iter().any(|step| step.name == *name) {
                warnings.push(format!("RunIfChanged cannot skip the step {name}, since {why}."));
            }
        }
        warnings
            .extend(self.account.given.values().flat_map(|given| self.warnings_of_given(given)));

        warnings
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

    fn no_role_for_logs(&self, work: &Work, step: &Step) -> Option<String> {
        let definition = &self.drafted(&step.definition).definition;
        let needs_role = step.edits.logs.is_some() && work.placement.is_fargate();
        (needs_role && definition.execution_role.is_none()).then(|| {
format!("{} has no executionRoleArn, without which Fargate cannot capture the logs of the step {}. Give it a role that may write to the stack's StepLogGroupArn.", step.definition.arn().name(), step.name)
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
}
