//! Getting back the very code that ran, whatever has become of its tags. Pure.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::rules::Ground;
use crate::model::{
    ContainerImages, Image, Images, Inspection, has_digest, is_same_image, repository,
};
use crate::release::record::{Planned, Wanted};
use crate::release::timeline::{Entry, Snapshot};

/// By container, the `old` image for each of `images` that is among the `withdrawn`.
pub fn taken_out(
    images: &ContainerImages,
    withdrawn: &[Image],
    old: &Images,
) -> BTreeMap<String, String> {
    let bad = images.iter().filter(|(_, image)| withdrawn.iter().any(|it| it.may_be(image)));
    let replaced = |(container, image): (&String, &Image)| {
        Some((container.clone(), old.for_container(container, image.name())?.clone()))
    };
    bad.filter_map(replaced).collect()
}

impl Ground<'_> {
    /// What a container of `state` ran. Where that was never reported, as for a schedule or a
    /// service with no tasks, its tag meant what it did for the other services then.
    fn had(&self, state: &Snapshot, container: &str, named: &Image) -> Image {
        let own = state.images.get(container).into_iter();
        // A tag may have meant other code by the time that another release deployed it.
        let maker = self.old_states().find(|it| it.state == *state).map(Entry::release);
        let others = self.old_states().filter(|it| maker.is_none_or(|maker| it.release() == maker));
        let others = others.flat_map(|entry| entry.state.images.values());
        let mut known = own.chain(others.filter(|it| is_same_image(it.name(), named.name())));
        let digest = named.digest().or_else(|| known.find_map(Image::digest));
        Image::new(named.name(), digest)
    }

    /// Each old image under the name that its definition has, and under its digest.
    pub fn images_needed(&self) -> BTreeSet<String> {
        let mut needed = BTreeSet::new();
        let of_families =
            self.scope.families.iter().flat_map(|it| [self.old_revision(it), self.theirs(it)]);
        for Entry { state, .. } in self.old_states().chain(of_families.flatten()) {
            for (container, named) in self.named.get(&state.definition).into_iter().flatten() {
                needed.extend([named.pinned(), self.had(state, container, named).pinned()]);
            }
        }
        needed
    }

    /// A definition with the code and settings of `state`.
    /// The error is in words that follow the name of a service or a family.
    pub(super) fn restored(&self, state: &Snapshot) -> Result<Wanted, String> {
        let deleted =
            || format!("cannot go back, since {} has been deleted", state.definition.name());
        let source = self.definitions.get(&state.definition).ok_or_else(deleted)?;
        let (mut images, mut pins) = (ContainerImages::new(), BTreeMap::new());
        let of_service = self.old_states().find(|entry| entry.state == *state);
        // Code that was released before a service's good state began may be that state's own.
        let since = of_service.map_or(Timestamp::MIN, |entry| entry.at);
        for (container, named) in &self.named[&source.arn] {
            // A schedule pulls its tag for each task, so it need not have had what a service kept.
            let is_free = of_service.is_none() && !self.is_withdrawn(named);
            let own = state.images.get(container).filter(|it| is_free && it.digest().is_none());
            let had = own.cloned().unwrap_or_else(|| self.had(state, container, named));
            let name = named.pinned();
            let found = self.inspections.get(&name);
            let image = match (found, had.digest()) {
                _ if self.inspections.get(&had.pinned()) == Some(&Inspection::Missing) => {
                    return Err(format!(
                        "cannot go back, since the image {} no longer exists",
                        had.pinned()
                    ));
                }
                (_, None) if self.is_withdrawn_since(since, named) => {
                    return Err(format!(
                        "cannot go back, since the code that is being rolled back was {name} too, and \
                         nothing tells which digest that held before. Deploy the old code with \
                         --no-steps --image {name}@sha256:DIGEST"
                    ));
                }
                (_, None) => had,
                _ if has_digest(&name) => had.inspected(found),
                (Some(Inspection::Known(now)), Some(old)) if now.digests().any(|it| it == old) => {
                    had.inspected(found)
                }
                // A sidecar that no release has touched goes on following its tag.
                (Some(Inspection::Unknown(_)) | None, Some(_))
                    if !self.is_withdrawn_from(named.name()) =>
                {
                    named.clone()
                }
                (_, Some(_)) => {
                    pins.insert(container.clone(), had.pinned());
                    had
                }
            };
            images.insert(container.clone(), image);
        }
        let definition = if source.active && pins.is_empty() {
            Planned::Registered(source.arn.clone())
        } else {
            Planned::copy(&source.arn, pins.into())
        };
        Ok(Wanted {
            definition,
            images,
            settings: Some(source.document.settings()),
            settings_from: Some(state.settings_from.clone()),
        })
    }

    /// The images that releases have brought since the states that the rollback returns to.
    pub(super) fn withdrawn(&self, since: Timestamp) -> impl Iterator<Item = &Image> {
        let all = self.withdrawn.get_or_init(|| self.find_withdrawn());
        all.iter().filter(move |(_, at)| since <= *at).map(|(image, _)| image)
    }

    /// Each with the last time that it was brought.
    fn find_withdrawn(&self) -> Vec<(Image, Timestamp)> {
        let services = self
            .scope
            .services
            .iter()
            .map(|it| (self.timelines.service(it), self.old_state(it), true));
        let families = self
            .scope
            .families
            .iter()
            .map(|it| (self.timelines.family(it), self.old_revision(it), false));
        let mut all: Vec<(Image, Timestamp)> = Vec::new();
        for (timeline, old, is_service) in services.chain(families) {
            // What a rollback left in a family may be somebody else's.
            let entries = timeline.changes().filter(|it| is_service || it.is_a_deploy());
            // A family can go back past another service's release, whose code is still good.
            let entries = entries.filter(|it| {
                it.at >= self.scope.moment || !self.is_good(it) || timeline.undoer_of(it).is_some()
            });
            for (image, at) in self.brought_by(entries, old) {
                match all.iter_mut().find(|(known, _)| known == image) {
                    Some((_, last)) => *last = at.max(*last),
                    None => all.push((image.clone(), at)),
                }
            }
        }
        all
    }

    fn brought_by<'t>(
        &self,
        entries: impl Iterator<Item = &'t Entry>,
        old: Option<&'t Entry>,
    ) -> impl Iterator<Item = (&'t Image, Timestamp)> {
        let is_undone = |entry: &&Entry| {
            let is_meant = |id| self.scope.releases.contains(id) || entry.at < self.scope.moment;
            entry.release().is_some_and(is_meant) && old.is_none_or(|old| entry.at > old.at)
        };
        let undone: Vec<_> = entries.filter(is_undone).collect();
        undone.into_iter().flat_map(move |entry| {
            let is_new = move |(container, image): &(&String, &Image)| {
                let before = old.and_then(|old| old.state.images.get(*container));
                let is_code = entry.code.contains(container);
                before.map_or(is_code, |it| if is_code { !it.is(image) } else { !it.may_be(image) })
            };
            entry.state.images.iter().filter(is_new).map(|(_, image)| (image, entry.at))
        })
    }

    /// Whether a task that pulls `named` now may get code that is being withdrawn.
    pub(super) fn is_withdrawn(&self, named: &Image) -> bool {
        self.is_withdrawn_since(Timestamp::MIN, named)
    }

    fn is_withdrawn_since(&self, since: Timestamp, named: &Image) -> bool {
        let now = named.clone().inspected(self.inspections.get(&named.pinned()));
        self.withdrawn(since).any(|it| it.may_be(named) || it.is(&now))
    }

    /// Whether any image of the repository of `name` is being withdrawn.
    pub(super) fn is_withdrawn_from(&self, name: &str) -> bool {
        self.withdrawn(Timestamp::MIN).any(|it| repository(it.name()) == repository(name))
    }
}
