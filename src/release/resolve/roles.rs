//! The roles that a release passes to ECS. IAM would refuse one outside the stack's `TaskRoleArns`,
//! but perhaps only after a migration had run.

use std::collections::BTreeSet;

use super::Resolver;
use crate::model::{Code, Error, covers_role};
use crate::release::record::Work;

impl Resolver<'_> {
    pub(super) fn check_roles(&self, work: &Work) -> Result<(), Error> {
        let steps = work.steps.iter().map(|step| &step.definition);
        let services = work.changes.services.iter().map(|target| &target.wanted.definition);
        let families = work.changes.families.iter().map(|it| &it.wanted.definition);
        let mut passed = BTreeSet::new();
        for planned in steps.chain(services).chain(families) {
            let definition = &self.drafted(planned).definition;
            let roles = definition.task_role.iter().chain(&definition.execution_role);
            passed.extend(roles.map(|role| (planned.arn().name().to_owned(), role)));
        }
        for volume in work.steps.iter().filter_map(|step| step.volume.as_ref()) {
            passed.insert((format!("the volume {}", volume.name), &volume.ebs.role_arn));
        }
        passed.retain(|(_, role)| !is_allowed(&self.account.task_roles, role));
        let lines: Vec<_> = (passed.iter())
            .map(|(owner, role)| {
                format!("{owner} has the role {role}, which is not among this stack's TaskRoleArns")
            })
            .collect();
        if lines.is_empty() {
            Ok(())
        } else {
            Err(Error::new(Code::AccessDenied, lines.join("\n")))
        }
    }
}

/// A role's bare name says nothing of its account or path, so only IAM can judge it.
fn is_allowed(allowed: &[String], role: &str) -> bool {
    allowed.is_empty()
        || !role.starts_with("arn:")
        || allowed.iter().any(|it| covers_role(it, role))
}
