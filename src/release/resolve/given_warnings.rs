//! What one of a spec's `Definitions` may say, but its author probably does not mean.
//!
//! Whatever the family's latest revision has too is known to work, and gets no warning.

use std::collections::BTreeSet;

use super::Resolver;
use crate::model::{ContainerDefinition, Definition, clip, listed, printable, repository};
use crate::spec::definition;

impl Resolver<'_> {
    pub(super) fn warnings_of_given(&self, given: &Definition) -> Vec<String> {
        let warnings = [
            self.unused(given),
            self.untagged(given),
            self.likely_refused(given),
            self.unknown_fields(given),
            self.unreplaced_in(given),
        ];
        warnings.into_iter().flatten().collect()
    }

    fn untagged(&self, given: &Definition) -> Option<String> {
        let latest = self.account.latest(given);
        let loses_its_tag = |it: &&ContainerDefinition| {
            let before = latest.and_then(|latest| latest.container(&it.name));
            it.image == repository(&it.image)
                && self.images.for_container(&it.name, &it.image).is_none()
                && before.is_none_or(|before| before.image != it.image)
        };
        let container = given.containers.iter().find(loses_its_tag)?;
        Some(format!(
            "In the definition of {}, {} has an image with no tag, and neither Image nor Images \
             replaces it. It would run {}:latest. Give it an image, or write that tag if you mean \
             it.",
            given.arn.family(),
            container.name,
            container.image
        ))
    }

    fn likely_refused(&self, given: &Definition) -> Option<String> {
        let accepted =
            self.account.latest(given).map(definition::likely_refusals).unwrap_or_default();
        let advice = definition::likely_refusals(given)
            .into_iter()
            .find(|advice| !accepted.contains(advice))?;
        Some(format!("ECS is likely to refuse the definition of {}: {advice}.", given.arn.family()))
    }

    fn unused(&self, given: &Definition) -> Option<String> {
        self.drafts.iter().all(|draft| draft.source.arn != given.arn).then(|| {
            format!(
                "The definition of {} is not registered, since none of this release's steps or \
                 services runs that family. If a scheduled task runs it, add the family to \
                 Publish.",
                given.arn.family()
            )
        })
    }

    fn unknown_fields(&self, given: &Definition) -> Option<String> {
        let latest = self.account.latest(given);
        let real = latest.map(|it| definition::unknown_fields(&it.document)).unwrap_or_default();
        let mut fields = definition::unknown_fields(&given.document);
        fields.retain(|field| !real.contains(field));
        (!fields.is_empty()).then(|| {
            format!(
                "The definition of {} has {}, which gatepost does not know and passes on as it is. \
                 Check the spelling, since ECS ignores a field that it does not know either.",
                given.arn.family(),
                clip(&listed(fields), 300)
            )
        })
    }

    fn unreplaced_in(&self, given: &Definition) -> Option<String> {
        let latest = self.account.latest(given);
        let mut names = BTreeSet::new();
        for container in &given.containers {
            let before = latest.and_then(|latest| latest.container(&container.name));
            let is_new =
                |pair: &_| before.is_none_or(|it| it.environment.iter().all(|old| old != *pair));
            let unreplaced = container.environment.iter().filter(|(_, value)| value.contains("${"));
            names.extend(unreplaced.filter(is_new).map(|(name, _)| printable(name)));
        }
        (!names.is_empty()).then(|| {
            format!(
                "In the definition of {}, the value of {} holds a ${{...}} that nothing has \
                 replaced. Unless the program expects that, give the variable with --var.",
                given.arn.family(),
                clip(&listed(names), 300)
            )
        })
    }
}
