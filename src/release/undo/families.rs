//! Putting a family back, so that the schedules which name it run the old code too. Pure.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::rules::{Ground, Undo};
use crate::model::{ContainerImages, Definition, DefinitionArn, Images, OneOrSeveral, repository};
use crate::release::record::{IfOvertaken, Planned, Purpose, Registration, Wanted};
use crate::release::resolve::changes_between;
use crate::release::timeline::{Course, Entry, Maker, Timeline};

impl<'a> Ground<'a> {
    /// What the services' timelines say of `revision`: good, if one was in a good state on it
    /// before the moment, and otherwise bad, if a release deployed it or it never worked. Who
    /// registered it does not matter, since a pipeline may do that and have gatepost release it.
    fn is_proven(&self, revision: &DefinitionArn) -> Option<bool> {
        let services = self.scope.services.iter().map(|name| self.timelines.service(name));
        let changes = services.flat_map(Timeline::changes);
        let on_it: Vec<_> = changes.filter(|it| it.state.definition == *revision).collect();
        let is_good = on_it.iter().any(|it| it.at < self.scope.moment && self.is_good(it));
        (is_good || on_it.iter().any(|it| it.mark().is_some() || it.at < self.scope.moment))
            .then_some(is_good)
    }

    fn old_state_in(&self, family: &str) -> Option<&'a Entry> {
        self.old_states().find(|entry| entry.state.definition.family() == family)
    }

    /// A family's last good revision at the moment.
    pub(super) fn old_revision(&self, family: &str) -> Option<&'a Entry> {
        let timeline = self.timelines.family(family);
        for entry in timeline
            .standing_before(self.scope.moment)
            .filter(|it| it.course != Course::Requested && !it.is_a_restart())
        {
            let proof = self.is_proven(&entry.state.definition);
            let is_good = proof.unwrap_or_else(|| self.is_good(entry));
            // The timeline may lack the revision that one of somebody else's replaced.
            let may_lack_one = if is_good {
                timeline.has_gap_after(entry)
            } else {
                proof.is_some() && entry.mark().is_none()
            };
            if may_lack_one && self.old_state_in(family).is_some() {
                break;
            } else if is_good {
                return Some(entry);
            }
        }
        self.old_state_in(family)
    }

    /// The last revision since the moment whose settings are not the rollback's to undo.
    pub(super) fn theirs(&self, family: &str) -> Option<&'a Entry> {
        let is_theirs = |entry: &&Entry| match &entry.by {
            Maker::SomebodyElse => self.is_proven(&entry.state.definition) != Some(false),
            Maker::Gatepost => false,
            Maker::Release(mark) if mark.is_restart => false,
            Maker::Release(mark) => {
                // Its revision goes back with the services that got it, whichever release it is.
                let goes_back = !mark.services.is_empty()
                    && mark.services.iter().all(|it| self.scope.services.contains(it));
                !self.scope.releases.contains(&mark.id)
                    && entry.course != Course::Requested
                    && !((mark.published || goes_back) && self.scope.is_asked_for)
            }
        };
        self.timelines.family(family).since(self.scope.moment).rfind(is_theirs)
    }

    /// The error says why it cannot be, in words that follow its name.
    pub(super) fn put_family_back(&self, family: &str, undo: &mut Undo) -> Result<(), String> {
        // With no ACTIVE revision, no schedule can run it.
        let Some(latest) = self.latest.get(family).map(|arn| &self.definitions[arn]) else {
            return Ok(());
        };
        let since = || self.timelines.family(family).since(self.scope.moment);
        let is_published =
            since().filter_map(Entry::mark).any(|it| it.published && it.returns_to.is_none());
        let is_untouched = since().next().is_none() && self.is_proven(&latest.arn) != Some(false);
        let has_copy = undo.changes.families.iter().any(|it| it.family() == family);
        // A schedule that no release has touched goes on following its tag, unless that is why it
        // would run what is being withdrawn.
        if is_untouched
            && !has_copy
            && !self.named[&latest.arn].values().any(|it| self.is_withdrawn(it))
        {
            return Ok(());
        }
        // A pipeline may have registered that code for a service which the release never reached.
        let is_too_new = |old: &Wanted| {
            is_untouched
                && self.old_state_in(family).is_some()
                && old.images.values().any(|it| self.is_withdrawn(it))
        };
        let restored = self.old_revision(family).map(|old| self.restored(&old.state));
        let restored = restored.filter(|it| !it.as_ref().is_ok_and(is_too_new));
        let of_service = || self.restored(&self.old_state_in(family)?.state).ok();
        let old_images = self.old_images(restored.as_ref().and_then(|it| it.as_ref().ok()));

        let theirs = self.theirs(family).and_then(|it| self.definitions.get(&it.state.definition));
        let wanted = match (theirs, restored) {
            (Some(theirs), _) => self.with_old_images(theirs, latest, &old_images)?,
            (None, Some(Ok(restored))) => restored,
            (None, _) if is_untouched => match self.with_old_images(latest, latest, &old_images) {
                Ok(wanted) => wanted,
                Err(_) => return Ok(()),
            },
            // An owner's revision often names an image that never existed, and that nothing ran.
            (None, Some(Err(why))) => of_service().filter(|_| !is_published).ok_or(why)?,
            (None, None) if is_published => {
                return Err(
                    "was created by the release, so it has nothing to go back to. Stop its \
                            schedules, or deregister its revisions"
                        .into(),
                );
            }
            (None, None) => return Ok(()),
        };
        let source = &self.definitions[wanted.definition.arn()];
        let document = wanted.definition.edits().applied_to(&source.document);
        let differs = !document.is_equivalent(&latest.document);
        let may_change = has_copy || since().any(|entry| entry.course == Course::Requested);
        if !(differs || may_change || theirs.is_some()) {
            return Ok(());
        }
        undo.has_effect |= differs;
        if undo.changes.services.iter().all(|target| target.definition().family() != family) {
            let now = (latest, &self.named[&latest.arn]);
            undo.differences.extend(changes_between(family, Some(now), (source, &wanted.images)));
        }
        let mut withdrawn: Vec<_> = self.withdrawn(Timestamp::MIN).cloned().collect();
        // Only what is live now is likely to be copied, and a record must stay small.
        withdrawn.retain(|image| self.named[&latest.arn].values().any(|own| own.may_be(image)));
        let purpose = Purpose::Publication(IfOvertaken::TakeOut { withdrawn, old: old_images });
        undo.changes.families.push(Registration::new(wanted, purpose, Some(latest.arn.clone())));
        Ok(())
    }

    /// The family's own old images, and else those that the services get of each repository.
    fn old_images(&self, own: Option<&Wanted>) -> Images {
        let by_container = own.map(|own| self.names_in(own)).unwrap_or_default();
        let services = self.old_states().filter_map(|entry| self.restored(&entry.state).ok());
        let mut others: Vec<_> =
            services.flat_map(|wanted| self.names_in(&wanted).into_values()).collect();
        others.sort_by(|a, b| repository(a).cmp(repository(b)));
        others.dedup_by(|a, b| repository(a) == repository(b));
        Images { by_repository: OneOrSeveral(others), by_container }
    }

    /// By container, the images in the revision that `wanted` is or will be.
    fn names_in(&self, wanted: &Wanted) -> BTreeMap<String, String> {
        let mut names = self.definitions[wanted.definition.arn()].images();
        names.extend(wanted.definition.edits().images.by_container);
        names
    }

    /// The settings of `theirs`, and the images of `latest` but for those that are withdrawn.
    fn with_old_images(
        &self,
        theirs: &Definition,
        latest: &Definition,
        old: &Images,
    ) -> Result<Wanted, String> {
        let (mut images, mut pins) = (ContainerImages::new(), BTreeMap::new());
        let origin = self
            .old_revision(theirs.arn.family())
            .and_then(|it| self.named.get(&it.state.settings_from));
        for (container, own) in &self.named[&theirs.arn] {
            let mut image = self.named[&latest.arn].get(container).unwrap_or(own).clone();
            if self.is_withdrawn(&image) {
                let known = old
                    .for_container(container, image.name())
                    .map(|it| self.timelines.image(it, true));
                let usable = (!self.is_withdrawn(own)).then(|| own.clone());
                // An owner's definition may go on naming the image that it first had. And one in a
                // service's family may be for a release whose migration never passed.
                let is_chosen = self.old_state_in(theirs.arn.family()).is_none()
                    && origin.and_then(|it| it.get(container)).is_some_and(|it| !it.may_be(own));
                image =
                    usable.clone().filter(|_| is_chosen).or(known).or(usable).ok_or_else(|| {
                        format!(
                            "cannot go back, since it had no image to take the place of {}",
                            image.name()
                        )
                    })?;
            }
            pins.extend(
                (image.pinned() != own.pinned()).then(|| (container.clone(), image.pinned())),
            );
            images.insert(container.clone(), image);
        }
        Ok(Wanted {
            definition: Planned::copy(&theirs.arn, pins.into()),
            images,
            settings: Some(theirs.document.settings()),
            settings_from: Some(self.timelines.settings_of(&theirs.arn).clone()),
        })
    }
}
