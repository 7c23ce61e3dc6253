//! `SetEnvironment`: which containers get the variables, and what a later release would drop.

use std::collections::{BTreeMap, BTreeSet};

use super::Resolver;
use super::draft::Draft;
use crate::model::{
    ContainerDefinition, ContainerImages, Definition, Environment, Service, items, listed, quoted,
};
use crate::release::record::Target;
use crate::release::timeline::Entry;

impl Resolver<'_> {
    /// By container. `takers` are those that get one of the release's images.
    pub(super) fn environment_for(
        &self,
        source: &Definition,
        takers: &BTreeSet<String>,
    ) -> BTreeMap<String, Environment> {
        let Some(variables) = self.spec.variables() else { return BTreeMap::new() };
        let main = source.main_container(self.spec.task.container.as_deref()).ok();
        let main = main.filter(|_| self.images.is_empty()).map(|container| &container.name);
        takers.iter().chain(main).map(|name| (name.clone(), variables.clone())).collect()
    }

    /// For a definition that a service or a family gets.
    pub(super) fn check_variables(&mut self, draft: &Draft) {
        let (Some(variables), source) = (self.spec.variables(), draft.source) else { return };
        if self.images.is_empty() {
            self.problems
                .note("Container", source.main_container(self.spec.task.container.as_deref()));
        }
        for container in draft.planned().edits().environment.keys() {
            let secrets = items(&source.document.container(container)["secrets"]);
            for (name, _) in
                variables.iter().filter(|(name, _)| secrets.iter().any(|it| it["name"] == *name))
            {
                let why = format!(
                    "cannot set {}, which is a secret of {}. Change the secret, and restart the service",
                    quoted(name),
                    source.arn.name()
                );
                self.problems.add("SetEnvironment", why);
            }
        }
    }

    /// A release that only sets variables must not bring what has been pushed over a tag since.
    pub(super) fn at_running_digests(
        &mut self,
        path: &str,
        service: &Service,
        source: &Definition,
        mut had: ContainerImages,
    ) -> ContainerImages {
        if self.spec.variables().is_none() || !self.images.is_empty() {
            return had;
        }
        let name = service.arn.name();
        let current = self.account.timelines.service(name).established();
        let is_bound =
            |it: &&ContainerDefinition| it.keeps_its_version && it.essential && !it.log_router;
        for container in source.containers.iter().filter(is_bound) {
            let runs = current.and_then(|entry| entry.state.images.get(&container.name));
            let Some(image) = had.get_mut(&container.name).filter(|it| it.digest().is_none())
            else {
                continue;
            };
            match runs.filter(|runs| runs.name() == image.name()) {
                Some(runs) if runs.digest().is_some() => *image = runs.clone(),
                Some(runs) if service.desired > 0 => {
                    let tag = runs.name();
                    let why = format!(
                        "ECS does not say which digest of {tag} {name} runs, so new tasks could get other code. To release whatever that tag holds, give Image (--image {tag})"
                    );
                    self.problems.add(path, why);
                }
                Some(_) | None => {}
            }
        }
        had
    }

    /// The variables that an earlier `SetEnvironment` gave the service, and that it would lose.
    pub(super) fn dropped_variables(&self, target: &Target) -> Option<String> {
        let (name, account) = (target.arn.name(), self.account);
        let timeline = account.timelines.service(name);
        let live = account.definitions.get(target.before.definition.as_str())?;
        let new = &self.drafted(&target.wanted.definition).definition;
        let origin = account.timelines.settings_of(&live.arn);
        let standing =
            timeline.standing_before(jiff::Timestamp::MAX).filter(|it| it.is_established());
        let copies = standing.take_while(|it| it.state.settings_from == *origin);
        let set = copies.filter_map(Entry::mark).flat_map(|mark| &mark.variables);
        let is_dropped = |variable: &&String| {
            let value = |it: &ContainerDefinition| {
                it.environment.iter().find(|(name, _)| name == *variable).map(|it| it.1.to_owned())
            };
            let is_set_again =
                self.spec.variables().is_some_and(|it| it.iter().any(|it| it.0 == *variable));
            let loses_it = |old| {
                value(old).is_some() && new.container(&old.name).and_then(value) != value(old)
            };
            !is_set_again && live.containers.iter().any(loses_it)
        };
        let dropped: BTreeSet<_> = set.filter(is_dropped).collect();
        (!dropped.is_empty()).then(|| {
            format!("{name} loses what SetEnvironment gave it for {}. To keep that, put it in the task definition, or set it again (--set-env).", listed(dropped))
        })
    }
}
