//! Which code the names of images mean, and refusing those that ECS could not run or that the
//! sender cannot mean.

use std::collections::{BTreeMap, BTreeSet};

use super::Resolver;
use super::draft::Draft;
use crate::model::{
    Build, Definition, Image, Images, Inspection, Platform, digest, has_digest, listed,
};
use crate::release::record::{Binding, Step, Target, Work};
use crate::release::timeline::Maker;

/// What must be inspected before a spec can be resolved.
#[derive(Clone, Debug, Default)]
pub struct Needs {
    pub images: BTreeSet<String>,
    /// Those of them that hold the steps' code.
    pub(super) step_code: BTreeSet<String>,
}

impl<'a> Resolver<'a> {
    fn inspection(&mut self, name: &str) -> Option<&'a Inspection> {
        self.asked.images.insert(name.to_owned());
        self.inspections.get(name)
    }

    pub(super) fn inspected(&mut self, image: &Image) -> Image {
        // A run has no use for a definition's images but through its steps.
        if self.origin.is_run && !self.needs.step_code.contains(&image.pinned()) {
            return image.clone();
        }
        image.clone().inspected(self.inspection(&image.pinned()))
    }

    /// The build of `image` that a task of `definition` would pull, if that is known.
    pub(super) fn build(
        &mut self,
        image: &Image,
        definition: &Definition,
        on_fargate: bool,
    ) -> Option<&'a Build> {
        let (platform, name) = (Platform::of_task(definition, on_fargate), image.pinned());
        let is_brought = self.images.iter().any(|it| *it == name);
        let (path, place) = if is_brought {
            ("Image", String::new())
        } else {
            ("", format!(" in {}", definition.arn.name()))
        };
        let known = match self.inspections.get(&name)? {
            Inspection::Known(known) => known,
            Inspection::Unknown(_) => return None,
            Inspection::Missing => {
                let why = format!(
                    "the image {name}{place} does not exist; check its name, and that it has been pushed"
                );
                self.problems.add_missing(path, why);
                return None;
            }
        };
        let build = known.build_for(&platform);
        if build.is_none() {
            let has = listed(known.builds.iter().map(|build| in_words(&build.platform)));
            let why = format!(
                "the image {name} has no build for {}, where {} runs; it has {}",
                in_words(&platform),
                definition.arn.name(),
                if has.is_empty() { "none that ECS can run" } else { &has },
            );
            self.problems.add_missing(path, why);
        }
        build
    }

    /// For a definition that a service or a family gets.
    pub(super) fn check_code(&mut self, draft: &Draft<'a>, on_fargate: bool) {
        for (container, image) in &draft.named {
            if draft.code.contains(container) || draft.source.arn.is_given() {
                self.build(image, draft.source, on_fargate);
            }
        }
    }

    /// For a definition that the spec names, and that gets no image. `is_bare` says that it names
    /// no revision, and so may mean "whatever is newest".
    pub(super) fn check_meaning(&mut self, path: &str, draft: &Draft<'a>, is_bare: bool) {
        if self.origin.is_accepted || self.origin.is_run || self.gets_code(draft) {
            return;
        }
        let (arn, timeline) = (&draft.source.arn, self.account.timelines.family(draft.family()));
        // One of which no release knows repeats the one before, whose call had no answer. So does a
        // restart's.
        let registration = match timeline.registration_of(arn) {
            Some(stray) if stray.mark().is_none() || stray.is_a_restart() => timeline
                .changes()
                .rfind(|it| it.at < stray.at && it.by != Maker::Gatepost && !it.is_a_restart()),
            known => known,
        };
        if let Some(copy) = registration.filter(|it| is_bare && it.returns_to().is_some()) {
            let earlier = timeline.changes().rfind(|it| {
                it.at < copy.at && it.returns_to().is_none() && it.revision().is_some()
            });
            let (name, id) =
                (arn.name(), copy.release().map(ToString::to_string).unwrap_or_default());
            let newer = earlier.map(|it| {
                format!("{} for the code that was released last, or ", it.state.definition.name())
            });
            let why = format!(
                "{name}, the family's latest revision, is a copy of the old code that the rollback \
                 in {id} registered. Name a revision: {}{name} to stay on the old code. Or give an \
                 Image (--image)",
                newer.unwrap_or_default()
            );
            return self.problems.add(path, why);
        }
        let may_mean_newest = is_bare || self.spec.force_new_deployment;
        for image in draft.code.iter().map(|it| &draft.named[it]).filter(|_| may_mean_newest) {
            let (tag, was_appended) =
                (image.name(), image.digest().is_some() && !has_digest(image.name()));
            let doubt = match was_appended.then(|| self.inspection(tag)).flatten() {
                Some(Inspection::Known(now)) if !now.digests().any(|it| image.has(it)) => {
                    "has been"
                }
                Some(Inspection::Unknown(_)) => "cannot be inspected, so it may have been",
                Some(Inspection::Known(_) | Inspection::Missing) | None => continue,
            };
            let (name, old) = (arn.name(), image.pinned());
            let why = format!(
                "{tag} {doubt} pushed over since {name} was registered with its digest. For the \
                 new code, give Image (--image {tag}). To stay on the old, give --image {old}"
            );
            self.problems.add(path, why);
        }
    }

    /// The release's images, each with its digest.
    pub(super) fn pinned_images(&mut self) -> Images {
        let mut images = self.images.clone();
        for name in images.by_repository.0.iter_mut().chain(images.by_container.values_mut()) {
            *name = self.inspected(&Image::new(name, None)).pinned();
        }
        images
    }

    pub(super) fn loose_tags(&self, steps: &[Step], services: &[Target]) -> BTreeSet<String> {
        let mut loose = BTreeSet::new();
        for target in services {
            let tags = target.code.iter().filter(|(_, binding)| **binding != Binding::Definition);
            loose.extend(tags.map(|(container, _)| target.wanted.images[container].name()));
        }
        if self.origin.gated.is_some() {
            let registered = self.drafts.first().into_iter().flat_map(|it| it.registered.values());
            loose.extend(registered.map(String::as_str).filter(|name| !has_digest(name)));
        }
        let code = steps.iter().flat_map(|step| step.code.values()).map(Image::name);
        code.filter(|name| loose.contains(name)).map(str::to_owned).collect()
    }

    /// Why each image that nobody could inspect is unknown.
    pub(super) fn unknown_images(&self) -> BTreeMap<String, String> {
        let unknown = |name: &String| match self.inspections.get(name)? {
            Inspection::Unknown(why) => Some((name.clone(), why.clone())),
            Inspection::Known(_) | Inspection::Missing => None,
        };
        self.asked.images.iter().filter_map(unknown).collect()
    }

    /// Requests that share one of these are the same release. Where code is unknown, only a
    /// `Version` can say so. A run has none, since each is meant to run.
    pub(super) fn fingerprints(&self, work: &Work) -> Vec<String> {
        let drafted =
            self.drafts.iter().flat_map(|it| it.code.iter().map(|name| &it.wanted.images[name]));
        let code = work.steps.iter().flat_map(|step| step.code.values()).chain(drafted);
        let digests: BTreeSet<_> = code.map(Image::digest).collect();
        if self.origin.is_run || (digests.contains(&None) && self.spec.version.is_none()) {
            return Vec::new();
        }
        let mut pinned = self.account.pin(self.spec);
        let mut fingerprints = vec![digest(&(&pinned, &digests))];
        // Once a release with `Image` has registered its new revision, a bare family means that
        // revision, and a repeat would have another digest. The definition with the image put in is
        // the same before and after, so that gives a second fingerprint.
        for reference in pinned.references_mut() {
            let draft = self.drafts.iter().find(|it| it.source.arn.as_str() == reference);
            if let Some(draft) = draft.filter(|it| self.takes_an_image(it)) {
                *reference = digest(draft.definition.document.normalized().json());
            }
        }
        fingerprints.push(digest(&(&pinned, &digests)));
        fingerprints.dedup();
        fingerprints
    }
}

fn in_words(platform: &Platform) -> String {
    let parts = [&platform.system, &platform.processor].into_iter().flatten();
    parts.map(String::as_str).collect::<Vec<_>>().join("/")
}
