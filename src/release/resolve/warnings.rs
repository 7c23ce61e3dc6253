//! What a release may do, but its sender probably does not want. Each says what to do about it.

use super::Resolver;
use super::changes::differ_beyond_images;
use super::wanted::Wanted;
use crate::model::{ContainerDefinition, clip, is_same_image, listed, quoted};
use crate::release::record::{Step, Target, Work};

impl Resolver<'_> {
    pub(super) fn warnings(&self, work: &Work, lock: &str) -> Vec<String> {
        let mut warnings = Vec::new();
        let released = self.wanted.iter().filter(|_| !self.origin.is_run);
        warnings.extend(released.filter_map(|wanted| self.passed_over(wanted)));
        warnings.extend(self.warnings_of_run(work));
        warnings.extend(work.steps.iter().filter_map(|step| self.without_image(step)));
        for target in &work.services {
            warnings.extend(self.old_image(target));
            warnings.extend(self.no_circuit_breaker(target));
            warnings.extend(self.other_lock(target, lock));
        }
        warnings.extend(self.no_service_connect(work));
        warnings.extend(work.steps.iter().find_map(|step| self.no_role_for_logs(work, step)));
        warnings
            .extend(self.account.given.values().flat_map(|given| self.warnings_of_given(given)));
        warnings.extend(self.spec.warnings());
        warnings
    }

    fn passed_over(&self, wanted: &Wanted) -> Option<String> {
        let (source, latest) = (wanted.source, self.account.latest(wanted.source)?);
        let is_used = self.wanted.iter().any(|other| other.source.arn == latest.arn);
        let (ours, newer) = (source.arn.name(), latest.arn.name());
        let is_passed_over = latest.arn.revision()? > source.arn.revision()? && !is_used;
        (is_passed_over && differ_beyond_images(&source.document, &latest.document)).then(|| {
            format!(
                "This release uses {ours}, but {newer} is newer and differs in more than its \
                 images. To release its changes too, give {newer} as TaskDefinition."
            )
        })
    }

    fn without_image(&self, step: &Step) -> Option<String> {
        let own = step.image().filter(|_| !self.images.is_empty())?;
        let gets_one = step.code().any(|(_, runs)| self.images.iter().any(|image| image == runs));
        let is_given = self.wanted(&step.definition).source.arn.is_given();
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
        let definition = &self.wanted(&step.definition).definition;
        let needs_role = step.edits.logs.is_some() && work.placement.is_fargate();
        (needs_role && definition.execution_role.is_none()).then(|| {
            format!(
                "{} has no executionRoleArn, without which Fargate cannot capture the logs of the \
                 step {}. Give it a role that may write to the stack's StepLogGroupArn.",
                step.definition.name(),
                step.name
            )
        })
    }

    fn old_image(&self, target: &Target) -> Option<String> {
        let current = self.account.definitions.get(target.previous.as_str())?;
        let history = self.account.history.get(&target.arn)?;
        let wanted = self.wanted(&target.definition);
        let returns = |container: &&ContainerDefinition| {
            let is_it = |image: &String| is_same_image(image, &container.image);
            let was_live = history.iter().any(|past| {
                past.images.values().any(is_it)
                    || (past.definition == target.definition && !wanted.is_new)
            });
            was_live && current.container(&container.name).is_some_and(|now| !is_it(&now.image))
        };
        let (name, old) = (target.arn.name(), wanted.definition.containers.iter().find(returns)?);
        Some(format!(
            "{name} returns to {}, which a later deployment had replaced. If you do not mean to go \
             back, check for an old pipeline run or an old task definition.",
            old.image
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

    fn other_lock(&self, target: &Target, lock: &str) -> Option<String> {
        let last = self.account.last_releases.get(&target.arn)?;
        (last.lock != lock).then(|| {
            format!(
                "The last release of {} used the lock {}, and this one uses {}. Releases on \
                 different locks can overlap, so give them all one Lock.",
                target.arn.name(),
                quoted(&last.lock),
                quoted(lock)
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
