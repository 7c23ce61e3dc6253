//! Checking that a release's images reach the containers that they are meant for.

use std::collections::BTreeSet;

use super::Resolver;
use super::draft::Draft;
use crate::model::{Definition, Image, is_same_image, listed, repository, tag};
use crate::release::record::Step;

impl<'a> Resolver<'a> {
    pub(super) fn takes_an_image(&self, draft: &Draft) -> bool {
        draft
            .had
            .iter()
            .any(|(name, image)| self.images.for_container(name, image.name()).is_some())
    }

    pub(super) fn gets_code(&self, draft: &Draft) -> bool {
        draft.source.arn.is_given() || self.takes_an_image(draft)
    }

    pub(super) fn check_images(&mut self) {
        for (path, image) in self.images.clone().listed() {
            self.check_image_has_one_meaning(&path, image);
        }
        // A definition that could not be found may have had the container.
        if !self.problems.names_something_missing() && self.check_each_image_is_taken() {
            self.check_each_definition_gets_code();
        }
    }

    fn containers(&self) -> Vec<Taker<'a>> {
        let containers = self.drafts.iter().flat_map(|draft| {
            draft.had.iter().map(|(name, image)| Taker {
                definition: draft.source,
                name: name.clone(),
                image: image.clone(),
            })
        });
        containers.collect()
    }

    /// The containers that one of the spec's `Image` goes into.
    fn takers_of(&self, image: &str) -> Vec<Taker<'a>> {
        let mut containers = self.containers();
        containers.retain(|container| {
            repository(container.image.name()) == repository(image)
                && !self.images.by_container.contains_key(&container.name)
        });
        containers
    }

    fn check_each_image_is_taken(&mut self) -> bool {
        let containers = self.containers();
        let definitions = listed(self.drafts.iter().map(|draft| draft.source.arn.name()));
        let names: BTreeSet<_> = containers.iter().map(|container| &container.name).collect();
        let mut idle = Vec::new();
        for (path, image) in self.images.listed().filter(|(_, it)| self.takers_of(it).is_empty()) {
            let from = repository(image);
            let why = if containers.iter().any(|it| repository(it.image.name()) == from) {
                format!(
                    "{image} would not be used, since Images already sets every container that has \
                     an image from {from}"
                )
            } else {
                format!("no container of {definitions} has an image from {from}")
            };
            idle.push((path, why));
        }
        for name in self.images.by_container.keys().filter(|name| !names.contains(name)) {
            let why = format!(
                "is not a container of {definitions}; the containers are {}",
                listed(&names)
            );
            idle.push((format!("Images.{name}"), why));
        }
        for (path, why) in idle.iter().filter(|_| !containers.is_empty()) {
            self.problems.add(path, why);
        }
        idle.is_empty()
    }

    /// A step on an older build of the release's own code would pass, and migrate nothing.
    pub(super) fn check_step_gets_code(&mut self, step: &Step) {
        let Some(own) = step.image().map(Image::name).filter(|_| !self.origin.is_accepted) else {
            return;
        };
        let gets_one =
            step.code.values().any(|runs| self.images.iter().any(|it| it == runs.name()));
        let newer = self.images.iter().find(|image| repository(image) == repository(own)).cloned();
        if let Some(newer) =
            newer.filter(|_| !gets_one && !self.drafted(&step.definition).source.arn.is_given())
        {
            let (title, container) = (step.title(), &step.overrides.container);
            let why = format!(
                "gives {container} no image, so the {title} would run {own}, and not {newer}. For the new code, add --image {container}={newer}. To stay on the old, add --image {container}={own}"
            );
            self.problems.add("Images", why);
        }
    }

    /// A release that left one of its services on old code would look like a success.
    fn check_each_definition_gets_code(&mut self) {
        for (path, draft) in std::mem::take(&mut self.must_get_code) {
            let name = draft.source.arn.name();
            match (&self.images.by_repository.0[..], self.images.by_container.len()) {
                _ if self.gets_code(&draft) => {}
                ([], 0) if self.spec.variables().is_some() && self.spec.given().is_empty() => {}
                ([image], 0) if !path.starts_with("Publish") => {
                    let from = repository(image);
                    self.problems
                        .add("Image", format!("no container of {name} has an image from {from}"));
                }
                _ => self.problems.add(
                    path,
                    format!(
                        "{name} would get nothing from this release: none of its containers \
                         matches Image or Images, and Definitions does not have its family"
                    ),
                ),
            }
        }
    }

    /// Some teams keep different programs in one repository, and tell them apart by their tags.
    fn check_image_has_one_meaning(&mut self, path: &str, image: &str) {
        let takers = self.takers_of(image);
        let mut pairs = takers.iter().enumerate().flat_map(|(index, first)| {
            takers[index + 1..].iter().map(move |second| (first, second))
        });
        let Some((first, second)) = pairs.find(|(first, second)| self.may_differ(first, second))
        else {
            return;
        };
        let [first, second] = [first, second].map(|Taker { definition, name, image }| {
            format!("{name} in {} runs {}", definition.arn.name(), image.name())
        });
        let names: BTreeSet<_> = takers.iter().map(|taker| &taker.name).collect();
        let flags: Vec<_> = names.iter().map(|name| format!("--image {name}={image}")).collect();
        self.problems.add(
            path,
            format!(
                "could be meant for either of two containers: {first}, and {second}. Give each \
                 its image by name, in Images. If all are to get this one, that is {}",
                flags.join(" ")
            ),
        );
    }

    /// Whether two containers of one repository may run different programs. Separate services are
    /// often a version apart, as after a failed deployment, so there a version is no sign of that.
    fn may_differ(&self, first: &Taker<'a>, second: &Taker<'a>) -> bool {
        let (ours, theirs) = (self.past_of(first), self.past_of(second));
        let is_same = |a: &Image, b: &Image| a.is(b) || is_same_image(a.name(), b.name());
        if ours.iter().any(|a| theirs.iter().any(|b| is_same(a, b))) {
            return false;
        }
        let words = self.words_of(first).zip(self.words_of(second));
        first.definition.arn == second.definition.arn
            || (first.name != second.name && words.is_some_and(|(first, second)| first != second))
    }

    /// Every image that a container is known to have had.
    fn past_of<'t>(&'t self, taker: &'t Taker) -> Vec<&'t Image> {
        let states = self.account.timelines.entries().map(|entry| &entry.state);
        let own = states.filter(|state| state.definition.family() == taker.definition.arn.family());
        let images = own.filter_map(|state| state.images.get(&taker.name));
        images.filter(|image| !image.name().is_empty()).chain([&taker.image]).collect()
    }

    /// The words in a container's tag. A definition in `Definitions` often has no tag, so then the
    /// tag in the family's latest revision is used.
    fn words_of<'t>(&'t self, taker: &'t Taker) -> Option<BTreeSet<&'t str>> {
        let words = words_of_tag(taker.image.name());
        if !taker.definition.arn.is_given() || !words.is_empty() {
            return Some(words);
        }
        Some(words_of_tag(&self.account.latest(taker.definition)?.container(&taker.name)?.image))
    }
}

/// A container, and the image that it has before the release.
struct Taker<'a> {
    definition: &'a Definition,
    name: String,
    image: Image,
}

/// The parts of an image's tag that are no version or commit: `nginx` in `shop:nginx-9f2c`.
fn words_of_tag(image: &str) -> BTreeSet<&str> {
    let is_version = |part: &str| {
        let is_commit = part.len() >= 7 && part.chars().all(|c| c.is_ascii_hexdigit());
        part == "latest" || is_commit || part.contains(|c: char| c.is_ascii_digit())
    };
    let parts = tag(image).unwrap_or_default().split(['-', '_', '.']);
    parts.filter(|part| !part.is_empty() && !is_version(part)).collect()
}
