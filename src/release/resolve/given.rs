//! A spec's `Definitions`, beside what the account has.
//!
//! Whatever the family's latest revision has too is known to work, and is let pass.

use super::Resolver;
use super::draft::Draft;
use crate::model::{ContainerDefinition, Definition, clip, listed, repository};
use crate::spec::definition;

impl Resolver<'_> {
    pub(super) fn check_given(&mut self) {
        let (account, spec) = (self.account, self.spec);
        for reference in spec.left_out_definitions.iter().flatten() {
            if let Some(source) =
                account.given_for(reference).or(account.definitions.get(reference))
            {
                self.draft(source);
            }
        }
        // What could not be worked out may have been the one to use a definition.
        if self.origin.is_accepted || !self.problems.is_empty() {
            return;
        }
        for (index, document) in spec.given().iter().enumerate() {
            let (path, given) =
                (format!("Definitions[{index}]"), &account.given[document.family()]);
            if let Some(why) = self.unused(given) {
                self.problems.add(&path, why);
            }
            if let Some((index, why)) = self.untagged(given) {
                self.problems.add(format!("{path}.containerDefinitions[{index}].image"), why);
            }
        }
    }

    pub(super) fn warnings_of_given(&self, given: &Definition) -> Vec<String> {
        [self.likely_refused(given), self.unknown_fields(given)].into_iter().flatten().collect()
    }

    fn untagged(&self, given: &Definition) -> Option<(usize, String)> {
        let latest = self.account.latest(given);
        let loses_its_tag = |it: &ContainerDefinition| {
            let before = latest.and_then(|latest| latest.container(&it.name));
            it.image == repository(&it.image)
                && self.images.for_container(&it.name, &it.image).is_none()
                && before.is_none_or(|before| before.image != it.image)
        };
        let index = given.containers.iter().position(loses_its_tag)?;
        let ContainerDefinition { name, image, .. } = &given.containers[index];
        Some((
            index,
            format!(
                "has no tag, and no image replaces it. Give --image {name}={image}:TAG, or write {image}:latest if you mean that"
            ),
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
            let family = given.arn.family();
let used = listed(self.drafts.iter().map(Draft::family).collect::<std::collections::BTreeSet<_>>());
format!("nothing would use the family {family}, since the release's steps and services run {used}. Correct its family or, if a schedule runs it, add it to Publish (--publish {family}). Otherwise take it out")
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
}
