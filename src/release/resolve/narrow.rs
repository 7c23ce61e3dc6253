//! Releasing only some of a spec's services. The whole spec is worked out first, so that the steps
//! and the lock are those that it would have.

use super::Resolver;
use crate::model::listed;
use crate::release::record::{Phase, Work};

impl Resolver<'_> {
    /// Takes out of `work` what `Only` leaves out, and gives a sentence that says what that is.
    pub(super) fn narrow(&self, work: &mut Work) -> Option<String> {
        self.spec.only.as_ref()?;
        let others = self.spec.services.iter().map(|it| &it.name);
        let others = others.filter(|name| !self.spec.releases(name));
        let mut left: Vec<_> = others.map(|name| format!("the service {name}")).collect();
        let after = work.steps.extract_if(.., |step| step.phase == Phase::After);
        left.extend(after.map(|step| format!("the After step {}", step.name)));
        let (services, families) = (&work.changes.services, &mut work.changes.families);
        left.extend(self.spec.families().iter().map(|name| format!("publishing {name}")));
        families.retain(|it| {
            !it.is_publication()
                && services.iter().any(|own| own.wanted.definition == it.wanted.definition)
        });
        work.definition = services.first()?.wanted.definition.clone();
        let is_idle = |image: &&String| {
            let deployed = services.iter().flat_map(|it| it.wanted.images.values());
            let run = work.steps.iter().flat_map(|step| step.code.values());
            deployed.chain(run).all(|it| it.name() != *image)
        };
        left.extend(self.images.iter().filter(is_idle).map(|image| format!("the image {image}")));
        let unused =
            self.account.given.keys().filter(|family| {
                services.iter().all(|target| target.definition().family() != *family)
            });
        left.extend(unused.map(|family| format!("registering the definition of {family}")));
        let names = listed(services.iter().map(|target| target.arn.name()));
        (!left.is_empty())
            .then(|| format!("This releases only {names}. Left out: {}.", listed(left)))
    }
}
