//! Putting a release's `Image` into its task definitions.

use std::collections::BTreeSet;

use super::Resolver;
use crate::model::{
    ContainerDefinition, Definition, DefinitionArn, Edits, is_same_image, repository, tag,
};
use crate::release::record::Work;

/// A task definition as the release means it.
#[derive(Clone)]
pub struct Wanted<'a> {
    /// What the spec or a service names.
    pub source: &'a Definition,
    /// The source with the release's image. Until it is registered, it has the source's ARN.
    pub definition: Definition,
    /// Whether ECS has yet to be given it.
    pub is_new: bool,
}

impl Wanted<'_> {
    pub fn arn(&self) -> &DefinitionArn {
        &self.definition.arn
    }
}

impl<'a> Resolver<'a> {
    /// The release's image, if a container of `definition` takes it.
    pub(super) fn image_for(&self, definition: &Definition) -> Option<&'a str> {
        self.spec.image.as_deref().filter(|image| !definition.takers_of(image).is_empty())
    }

    pub(super) fn want(&mut self, source: &'a Definition) -> Wanted<'a> {
        if let Some(known) = self.wanted.iter().find(|known| known.source.arn == source.arn) {
            return known.clone();
        }
        let edited = source.edited(&Edits::of_image(self.image_for(source)));
        let registered = [Some(source), self.account.latest(source)]
            .into_iter()
            .flatten()
            .find(|found| found.active && found.document.is_equivalent(&edited.document));
        let is_new = registered.is_none();
        let wanted = Wanted { source, definition: registered.cloned().unwrap_or(edited), is_new };
        self.wanted.push(wanted.clone());
        wanted
    }

    /// For an ARN in the work.
    pub(super) fn wanted(&self, arn: &DefinitionArn) -> &Wanted<'a> {
        let found = self.wanted.iter().find(|wanted| wanted.arn() == arn);
        found.expect("the work names only definitions that it wanted")
    }

    /// Oldest first, so that a family's latest revision comes from its latest source. An INACTIVE
    /// definition that only a step runs needs no place in its family.
    pub(super) fn unpublished(&self, work: &Work) -> Vec<DefinitionArn> {
        let belongs_in_family = |wanted: &&Wanted| {
            self.image_for(wanted.source).is_some()
                || work.services.iter().any(|target| target.definition == *wanted.arn())
        };
        let new = self.wanted.iter().filter(|wanted| wanted.is_new).filter(belongs_in_family);
        let mut arns: Vec<_> = new.map(|wanted| wanted.arn().clone()).collect();
        arns.sort_by_key(DefinitionArn::revision);
        arns
    }

    pub(super) fn require_image(&mut self, wanted: &Wanted) {
        let source = wanted.source;
        if let Some(image) = self.spec.image.as_ref().filter(|_| self.image_for(source).is_none()) {
            let (name, repository) = (source.arn.name(), repository(image));
            self.problems
                .add("Image", format!("no container of {name} has an image from {repository}"));
        }
    }

    /// Some teams keep different programs in one repository, and tell them apart by their tags.
    pub(super) fn check_image_has_one_meaning(&mut self) {
        let Some(image) = &self.spec.image else { return };
        let sources = self.wanted.iter().map(|wanted| wanted.source);
        let takers: Vec<Taker> = sources
            .flat_map(|source| source.takers_of(image).into_iter().map(move |it| (source, it)))
            .collect();
        let mut pairs = takers.iter().enumerate().flat_map(|(index, first)| {
            takers[index + 1..].iter().map(move |second| (first, second))
        });
        let Some((first, second)) = pairs.find(|(first, second)| may_differ(first, second)) else {
            return;
        };
        let [first, second] = [first, second].map(|(definition, container)| {
            format!("{} in {} runs {}", container.name, definition.arn.name(), container.image)
        });
        self.problems.add(
            "Image",
            format!(
                "could be meant for either of two containers: {first}, and {second}. One Image \
                 cannot stand for two different Images; register a revision with each container's \
                 image, and give it as TaskDefinition"
            ),
        );
    }
}

type Taker<'a> = (&'a Definition, &'a ContainerDefinition);

/// Whether two containers of one repository may run different programs. Separate services are often
/// a version apart, as after a failed deployment, so there a version is no sign of that.
fn may_differ((first_in, first): &Taker, (second_in, second): &Taker) -> bool {
    if first_in.arn == second_in.arn {
        return !is_same_image(&first.image, &second.image);
    }
    first.name != second.name && words_of_tag(&first.image) != words_of_tag(&second.image)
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
