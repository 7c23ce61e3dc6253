//! Working out what a family in `Publish` gets.

use super::Resolver;
use crate::release::record::{Publication, Source, Target};

impl Resolver<'_> {
    pub(super) fn publication(
        &mut self,
        index: usize,
        family: &str,
        services: &[Target],
    ) -> Option<Publication> {
        // Schedules that share a family with a service or a step run what that does.
        let deployed = services.iter().map(|target| &target.definition);
        let mut in_use = deployed.chain(self.wanted.iter().map(|wanted| &wanted.definition.arn));
        let (definition, source) = if let Some(arn) = in_use.find(|arn| arn.family() == family) {
            (arn.clone(), Source::Chosen)
        } else {
            let wanted = self.with_new_code(&format!("Publish[{index}]"), family)?;
            let is_given = wanted.source.arn.is_given();
            (wanted.definition.arn, if is_given { Source::Chosen } else { Source::Latest })
        };
        let previous = self.account.definitions.get(family).map(|latest| latest.arn.clone());
        Some(Publication { definition, source, previous, published: None })
    }
}
