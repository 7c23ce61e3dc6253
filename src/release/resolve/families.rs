//! Working out the revisions that families get.

use super::Resolver;
use super::draft::Draft;
use crate::model::Document;
use crate::release::record::{IfOvertaken, Purpose, Registration, Step, Target};

impl<'a> Resolver<'a> {
    /// In the order in which they are registered.
    pub(super) fn registrations(
        &mut self,
        main: Option<&Draft<'a>>,
        steps: &[Step],
        services: &[Target],
    ) -> Vec<Registration> {
        // An INACTIVE definition that only a step runs needs no place in its family, and a family in
        // `Publish` waits for the deployments unless a service needs it.
        let is_due = |draft: &&Draft| {
            let is_run = main.is_some_and(|main| main.planned() == draft.planned())
                || steps.iter().any(|step| step.definition == *draft.planned());
            let is_published = self.spec.families().iter().any(|it| it == draft.family());
            services.iter().any(|target| target.wanted.definition == *draft.planned())
                || (is_run && self.gets_code(draft) && !is_published)
        };
        let new = self.drafts.iter().filter(|draft| !draft.planned().is_registered());
        let mut due: Vec<_> = new.filter(is_due).cloned().collect();
        // Oldest first, so that a family's latest revision comes from its latest source.
        due.sort_by_key(|draft| draft.source.arn.revision());
        due.dedup_by(|a, b| a.planned() == b.planned());
        let mut all: Vec<_> =
            due.iter().map(|it| self.registration(it, Purpose::Deployment)).collect();
        for (index, family) in self.spec.families().iter().enumerate() {
            all.extend(self.publication(format!("Publish[{index}]"), family, services));
        }
        all
    }

    fn publication(
        &mut self,
        path: String,
        family: &str,
        services: &[Target],
    ) -> Option<Registration> {
        // Schedules that share a family with a service or a step run what that does.
        let deployed = services.iter().find(|target| target.definition().family() == family);
        let run = self.drafts.iter().find(|draft| draft.family() == family).cloned();
        let (draft, is_chosen) = if let Some(target) = deployed {
            (self.drafted(&target.wanted.definition).clone(), true)
        } else if let Some(draft) = run {
            if !self.images.is_empty() {
                self.must_get_code.push((path, draft.clone()));
            }
            (draft, true)
        } else {
            let draft = self.with_new_code(&path, family)?;
            let is_given = draft.source.arn.is_given();
            (draft, is_given)
        };
        let if_overtaken =
            if is_chosen { IfOvertaken::Insist } else { IfOvertaken::PutIn(self.pinned_images()) };
        Some(self.registration(&draft, Purpose::Publication(if_overtaken)))
    }

    fn registration(&mut self, draft: &Draft<'a>, purpose: Purpose) -> Registration {
        self.check_code(draft, false);
        if purpose != Purpose::Deployment {
            self.check_variables(draft);
        }
        let bytes = draft.planned().edits().applied_to(&draft.source.document).bytes();
        if bytes > Document::MAX_BYTES && !draft.planned().is_registered() {
            let family = draft.family();
            let why = format!(
                "with its images' digests, {family} would have {bytes} bytes, and ECS's limit is 64 KiB"
            );
            self.problems.add("", why);
        }
        Registration::new(draft.wanted.clone(), purpose, self.latest_in(draft.family()))
    }
}
