//! The task definitions that a release means: which code is in each, and whether ECS has it yet.

use std::collections::{BTreeMap, BTreeSet};

use super::Resolver;
use crate::model::{
    ContainerDefinition, ContainerImages, Definition, DefinitionArn, Document, Edits, Environment,
    Image, is_same_image,
};
use crate::release::record::{Planned, Wanted};
use crate::release::timeline::Timeline;

/// ECS's limit.
const MAX_FAMILY_CHARACTERS: usize = 255;

/// A task definition as the release means it.
#[derive(Clone)]
pub struct Draft<'a> {
    /// What the spec gives, or what it or a service names.
    pub source: &'a Definition,
    /// What `source` is taken to have before it gets the release's images.
    pub had: ContainerImages,
    /// What it has then, as far as names tell. [`Image::pinned`] gives the name to inspect.
    pub named: ContainerImages,
    /// `source` with those, each under its name as typed, and with `SetEnvironment`. Steps are worked out from this.
    pub definition: Definition,
    /// The containers that hold the release's code, as against sidecars that come along.
    pub code: BTreeSet<String>,
    /// By container, the image in the definition that ECS has or is to get.
    pub registered: BTreeMap<String, String>,
    pub wanted: Wanted,
}

impl Draft<'_> {
    pub fn planned(&self) -> &Planned {
        &self.wanted.definition
    }

    pub fn family(&self) -> &str {
        self.source.arn.family()
    }
}

/// `definition` with each of `images` under its name as typed.
pub fn as_typed(definition: &Definition, images: &ContainerImages) -> Definition {
    let names =
        images.iter().map(|(container, image)| (container.clone(), image.name().to_owned()));
    definition.edited(&Edits::of_images(names.collect::<BTreeMap<_, _>>().into()))
}

impl<'a> Resolver<'a> {
    pub(super) fn draft(&mut self, source: &'a Definition) -> Draft<'a> {
        self.draft_with(source, self.account.images_of(source))
    }

    pub(super) fn draft_with(&mut self, source: &'a Definition, had: ContainerImages) -> Draft<'a> {
        if let Some(known) =
            self.drafts.iter().find(|it| it.source.arn == source.arn && it.had == had)
        {
            return known.clone();
        }
        let (mut named, mut takers) = (had.clone(), BTreeSet::new());
        for (container, image) in &mut named {
            if let Some(new) = self.images.for_container(container, image.name()) {
                *image = Image::new(new, None);
                takers.insert(container.clone());
            }
        }
        let code = self.code_in(source, &named, &takers);
        let mut images = named.clone();
        for (_, image) in images.iter_mut().filter(|(container, _)| code.contains(*container)) {
            *image = self.inspected(image);
        }
        let environment = self.environment_for(source, &takers);
        let with_variables =
            source.edited(&Edits { environment: environment.clone(), ..Edits::default() });
        let is_copied = !source.active
            || !takers.is_empty()
            || !environment.is_empty()
            || had != self.account.images_of(source);
        let mut registered = source.images();
        for container in source.containers.iter().filter(|_| is_copied) {
            let from = if self.may_pin(source, container) { &images } else { &named };
            registered.insert(container.name.clone(), from[&container.name].pinned());
        }
        let definition = self.plan(source, &registered, environment);
        let settings_from = match &definition {
            Planned::Given { .. } => None,
            Planned::Registered(arn) | Planned::Copy { source: arn, .. } => {
                Some(self.account.timelines.settings_of(arn).clone())
            }
        };
        let wanted = Wanted {
            definition,
            images,
            settings: Some(with_variables.document.settings()),
            settings_from,
        };
        let definition = as_typed(&with_variables, &named);
        let draft = Draft { source, had, named, definition, code, registered, wanted };
        self.drafts.push(draft.clone());
        draft
    }

    /// The containers that get one of the release's images, that have a step's code, or that a
    /// given definition changes. Where nothing else shows which is the app, any may be.
    fn code_in(
        &mut self,
        source: &Definition,
        named: &ContainerImages,
        takers: &BTreeSet<String>,
    ) -> BTreeSet<String> {
        let is_run =
            |(_, image): &(&String, &Image)| self.needs.step_code.contains(&image.pinned());
        let mut code: BTreeSet<_> =
            named.iter().filter(is_run).map(|(name, _)| name).chain(takers).cloned().collect();
        if code.is_empty() {
            let apps = source.containers.iter().filter(|it| it.essential && !it.log_router);
            code.extend(apps.map(|container| container.name.clone()));
        }
        for (container, image) in named.iter().filter(|_| source.arn.is_given()) {
            let inspected = self.inspected(image);
            if inspected.digest().is_some() && self.is_changed(source, container, image, &inspected)
            {
                code.insert(container.clone());
            }
        }
        code
    }

    /// Whether a container of a given definition gets other code than it has now.
    fn is_changed(
        &self,
        given: &Definition,
        container: &str,
        named: &Image,
        inspected: &Image,
    ) -> bool {
        let mut live = self.live_in(given.arn.family());
        let Some(old) = live.next().or(self.account.latest(given)) else { return true };
        let current = self.account.timelines.services().filter_map(Timeline::established);
        let mut runs =
            current.filter(|it| it.is_on(&old.arn)).filter_map(|it| it.state.images.get(container));
        old.container(container).is_none_or(|old| !is_same_image(&old.image, named.name()))
            || runs.any(|runs| runs.digest().is_some() && !runs.is(inspected))
    }

    /// What the release's services run of `family`.
    fn live_in(&self, family: &str) -> impl Iterator<Item = &'a Definition> {
        let account = self.account;
        let live = account.services.iter().filter_map(|service| account.live(service));
        live.filter(move |arn| arn.family() == family)
            .filter_map(|arn| account.definitions.get(arn.as_str()))
    }

    /// Whoever disables `versionConsistency` wants a service's tasks to follow the tag.
    fn may_pin(&self, source: &Definition, container: &ContainerDefinition) -> bool {
        let family = source.arn.family();
        let is_only_scheduled = self.spec.families().iter().any(|it| it == family)
            && self.live_in(family).next().is_none();
        container.keeps_its_version || is_only_scheduled
    }

    /// A revision that ECS has already is reused. A new one would deploy a service for no change.
    fn plan(
        &self,
        source: &'a Definition,
        registered: &BTreeMap<String, String>,
        environment: BTreeMap<String, Environment>,
    ) -> Planned {
        let mut images = registered.clone();
        images.retain(|name, image| source.container(name).is_some_and(|it| it.image != *image));
        let edits = Box::new(Edits { images: images.into(), environment, ..Edits::default() });
        let document = edits.applied_to(&source.document);
        let own = std::iter::once(source).filter(|_| edits.images.is_empty());
        let mut candidates =
            own.chain(self.live_in(source.arn.family())).chain(self.account.latest(source));
        match candidates.find(|it| it.active && it.document.is_equivalent(&document)) {
            Some(equal) => Planned::Registered(equal.arn.clone()),
            None if source.arn.is_given() => Planned::Given { family: source.arn.clone(), edits },
            None => Planned::Copy { source: source.arn.clone(), edits },
        }
    }

    /// For a definition in the work.
    pub(super) fn drafted(&self, planned: &Planned) -> &Draft<'a> {
        let found = self.drafts.iter().find(|draft| draft.planned() == planned);
        found.expect("the work names only definitions that it drafted")
    }

    /// The given definitions to try on ECS before any step runs, by registering a copy. One whose
    /// copy would pass ECS's limits is left out, and is first tried when it gets its revision. So is
    /// one whose outline ECS has taken already.
    pub(super) fn untried(&self) -> Vec<Planned> {
        let given = self.drafts.iter().filter(|it| matches!(it.planned(), Planned::Given { .. }));
        let fits =
            |draft: &&Draft| check_copy(&draft.source.edited(&draft.planned().edits())).is_ok();
        let is_new = |draft: &&Draft| {
            let outline = draft.planned().edits().applied_to(&draft.source.document).outline();
            self.account.latest(draft.source).is_none_or(|it| it.document.outline() != outline)
        };
        given.filter(fits).filter(is_new).map(|draft| draft.planned().clone()).collect()
    }

    /// The latest revision of a family, as it is before the release.
    pub(super) fn latest_in(&self, family: &str) -> Option<DefinitionArn> {
        self.account.definitions.get(family).map(|latest| latest.arn.clone())
    }
}

/// Whether ECS would register `task` as a derived definition.
pub fn check_copy(task: &Definition) -> Result<(), String> {
    let family = Edits::derived_family(&task.arn);
    let bytes = task.document.clone().in_family(&family).bytes();
    let excess = if family.len() > MAX_FAMILY_CHARACTERS {
        format!("its family's name would be past ECS's limit of {MAX_FAMILY_CHARACTERS} characters")
    } else if bytes > Document::MAX_BYTES {
        format!("it would have {bytes} bytes, and ECS's limit is 64 KiB")
    } else {
        return Ok(());
    };
    Err(format!("must run from a copy of {}, but {excess}", task.arn.name()))
}
