//! Working out what one service is moved to.

use super::Resolver;
use super::draft::Draft;
use crate::model::{ContainerImages, Definition, DefinitionArn, Edits, Service, listed};
use crate::release::record::{Binding, IfMoved, Target};
use crate::release::spec::Base;

impl<'a> Resolver<'a> {
    pub(super) fn target(&mut self, index: usize, main: Option<&Draft<'a>>) -> Option<Target> {
        let (service, draft, if_moved) = self.draft_for_service(index, main)?;
        if !self.spec.releases(service.arn.name()) {
            return None;
        }
        if draft.family().ends_with(Edits::FAMILY_SUFFIX) {
            let name = draft.source.arn.name();
            self.problems.add(
                format!("Services[{index}]"),
                format!(
                    "{name} is a copy that gatepost made for its own tasks, and is not for \
                     services; name the original family"
                ),
            );
        }
        self.check_variables(&draft);
        // Express Mode chooses the processor that suits the image.
        self.check_code(&draft, service.placement.is_fargate() && !service.is_express);

        let timeline = self.account.timelines.service(service.arn.name());
        let before = timeline.before(self.account.live(service)?, if_moved);
        let mut target = Target::new(service.arn.clone(), draft.wanted.clone(), before);
        for container in draft.source.containers.iter().filter(|it| draft.code.contains(&it.name)) {
            let binding = Binding::of(container, &draft.registered[&container.name]);
            target.code.insert(container.name.clone(), binding);
        }
        // ECS keeps a tag's digest for as long as a deployment lasts.
        let runs_it = |container: &String| {
            let runs = timeline.established().and_then(|entry| entry.state.images.get(container));
            runs.is_some_and(|runs| runs.is(&target.wanted.images[container]))
        };
        let is_outdated =
            target.code.iter().any(|(it, binding)| *binding != Binding::Definition && !runs_it(it));
        target.is_forced =
            self.spec.force_new_deployment || (target.keeps_revision() && is_outdated);
        self.check_deployable(&format!("Services[{index}]"), service, &draft, &target);
        Some(target)
    }

    /// `main` is the draft of the release's `TaskDefinition`, if it has one.
    pub(super) fn draft_for_service(
        &mut self,
        index: usize,
        main: Option<&Draft<'a>>,
    ) -> Option<(&'a Service, Draft<'a>, IfMoved)> {
        let (path, spec) = (format!("Services[{index}]"), &self.spec.services[index]);
        let service = self.service(&path, &spec.name)?;
        let live = self.driven_definition(&path, service)?;
        if let Some(reference) = &spec.task_definition {
            let draft = self.definition(&format!("{path}.TaskDefinition"), reference)?;
            return Some((service, draft, IfMoved::Replace));
        }
        let is_given = self.account.given_for(live.as_str()).is_some();
        if self.spec.task_definition.is_some() {
            let (main, runs) = (main?, live.family());
            if main.family() == runs {
                return Some((service, main.clone(), IfMoved::Replace));
            }
            if !self.spec.brings_code() || (main.source.arn.is_given() && !is_given) {
                let (name, named) = (service.arn.name(), main.family());
                let advice = format!(
                    "to say what it should run, list it as {{Name: {name}, TaskDefinition: {named}}} \
                     or as {{Name: {name}, TaskDefinition: {runs}}}"
                );
                self.problems
                    .add(path, format!("{name} runs the family {runs}, not {named}; {advice}"));
                return None;
            }
        }
        if is_given {
            return Some((service, self.with_new_code(&path, live.as_str())?, IfMoved::Replace));
        }
        let draft = self.based(&path, service, live)?;
        self.must_get_code.push((path, draft.clone()));
        Some((service, draft, IfMoved::Fail))
    }

    /// What an image goes into, for a service that the spec gives no task definition.
    fn based(&mut self, path: &str, service: &Service, live: &DefinitionArn) -> Option<Draft<'a>> {
        let (account, name) = (self.account, service.arn.name());
        let live = self.registered(path, live.as_str())?;
        let theirs =
            account.owners_revisions.get(&service.arn).map(|it| &account.definitions[it.as_str()]);
        let origin = account.timelines.settings_of(&live.arn);
        match (self.spec.base, theirs) {
            (Some(Base::Latest), Some(theirs)) => {
                let had =
                    self.with_live_images(theirs, live, account.definitions.get(origin.as_str()));
                let had = self.at_running_digests(path, service, theirs, had);
                return Some(self.draft_with(theirs, had));
            }
            (Some(Base::Latest), None) => {
                let why = format!(
                    "{name} runs the family {}, in which nobody but gatepost has registered an \
                     ACTIVE revision lately. Give Base: Service (--base service)",
                    live.arn.family()
                );
                self.problems.add("Base", why);
            }
            (Some(Base::Service) | None, _) => {}
        }
        let had = self.at_running_digests(path, service, live, account.images_of(live));
        Some(self.draft_with(live, had))
    }

    /// With no `Base`, an image must not bury settings that somebody has registered since.
    pub(super) fn check_base(&mut self) {
        let account = self.account;
        let newer = account.owners_revisions.iter().filter_map(|(service, theirs)| {
            let origin =
                account.timelines.settings_of(account.live(account.service(service.as_str())?)?);
            Some(format!("{} ({} has those of {})", theirs.name(), service.name(), origin.name()))
        });
        let newer = listed(newer);
        if self.spec.base.is_none() && !newer.is_empty() {
            let why = format!(
                "is required, since somebody has registered newer settings: {newer}. To release \
                 them too, give Base: Latest (--base latest). To go on without them, give Base: \
                 Service (--base service)"
            );
            self.problems.add("Base", why);
        }
    }

    /// An owner's definition often names whichever image was current when it was first written. So
    /// a container keeps its live one, unless the owner has changed it since `origin`.
    fn with_live_images(
        &self,
        theirs: &Definition,
        live: &Definition,
        origin: Option<&Definition>,
    ) -> ContainerImages {
        let mut images = self.account.images_of(theirs);
        for (name, live) in self.account.images_of(live) {
            let [was, is] = [origin, Some(theirs)].map(|it| it.and_then(|it| it.container(&name)));
            if is.is_some_and(|is| was.is_none_or(|was| was.image == is.image)) {
                images.insert(name, live);
            }
        }
        images
    }

    /// What a service runs, if it is one that gatepost can update.
    fn driven_definition(&mut self, path: &str, service: &'a Service) -> Option<&'a DefinitionArn> {
        let found = self.account.live(service).filter(|_| service.controller == "ECS");
        if found.is_none() {
            let (name, controller) = (service.arn.name(), &service.controller);
            let advice = "leave it out of Services, and deploy it once the release has passed";
            let cause = format!("{name} has the {controller} deployment controller");
            self.problems.add(path, format!("{cause}, which gatepost does not support; {advice}"));
        }
        found
    }
}
