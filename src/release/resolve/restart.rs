//! Working out a restart: new tasks of just the code and settings that a service runs now.

use std::collections::{BTreeMap, BTreeSet};

use super::Account;
use crate::model::{
    ContainerDefinition, Definition, Image, Inspection, Inspections, RolloutState, Service, Task,
    has_digest,
};
use crate::release::record::{
    Binding, Changes, IfMoved, Planned, Purpose, Registration, Target, Wanted, Work,
};
use crate::spec::Problems;

/// What has been read for a restart.
pub struct Restarter {
    pub names: BTreeSet<String>,
    pub account: Account,
    /// Some tasks of each service that has a container with no digest in its definition.
    pub tasks: BTreeMap<String, Vec<Task>>,
}

pub struct Restart {
    pub work: Work,
    /// Why the services cannot be restarted as they are. A release that is deploying may change that.
    pub obstacles: Problems,
}

impl Restarter {
    fn live(&self) -> impl Iterator<Item = (&Service, &Definition)> {
        let account = &self.account;
        let services = account.services.iter();
        services.filter_map(|it| Some((it, account.definitions.get(account.live(it)?.as_str())?)))
    }

    /// A container's image, with the digest that the service runs if that is known.
    fn running(&self, service: &Service, definition: &Definition, container: &str) -> Image {
        let (name, account) = (service.arn.name(), &self.account);
        let named = account.images_of(definition).remove(container).expect("it is its container");
        let current = account.timelines.service(name).established();
        let noted = current.and_then(|entry| entry.state.images.get(container));
        let mut image = noted.filter(|it| it.digest().is_some()).unwrap_or(&named).clone();
        let primary = service.primary().filter(|it| it.definition == definition.arn);
        let tasks = self.tasks.get(name).into_iter().flatten();
        let tasks = tasks.filter(|task| primary.is_some_and(|it| it.id == task.started_by));
        let reported: BTreeSet<_> =
            tasks.filter_map(|task| task.container(container)?.digest.as_deref()).collect();
        match Vec::from_iter(reported)[..] {
            _ if named.digest().is_some() => return named,
            [digest] => image.correct(digest),
            ref several if several.iter().all(|digest| image.has(digest)) => {}
            _ => return named,
        }
        image
    }

    /// Each image under the name that its definition has, and under the digest that runs.
    pub fn images(&self) -> BTreeSet<String> {
        let of = |(service, definition): (&Service, &Definition)| {
            let names = |it: &ContainerDefinition| {
                [it.image.clone(), self.running(service, definition, &it.name).pinned()]
            };
            definition.containers.iter().flat_map(names).collect::<Vec<_>>()
        };
        self.live().flat_map(of).collect()
    }

    pub fn resolve(&self, inspections: &Inspections) -> Result<Restart, Problems> {
        let (account, mut problems) = (&self.account, Problems::default());
        for name in &self.names {
            let Some(service) = account.service(name) else {
                let why =
                    format!("there is no active service {name} in {}", account.cluster.name());
                problems.add_missing("Services", why);
                continue;
            };
            if let Some(daemon) = account.canaries.get(&service.arn) {
                let why = format!(
                    "{name} belongs to the daemon {daemon}; restart that (--daemon {daemon})"
                );
                problems.add("Services", why);
            } else if service.controller != "ECS" || self.live().all(|(it, _)| it != service) {
                let controller = &service.controller;
                problems.add("Services", format!("{name} has the {controller} deployment controller, which gatepost does not support"));
            }
        }
        problems.or(())?;

        let at = account.timelines.next_place(account.now);
        let (mut changes, mut warnings) = (Changes { at, ..Changes::default() }, Vec::new());
        let mut obstacles = Problems::default();
        for (service, definition) in self.live() {
            let target = self.target(service, definition, inspections, &mut obstacles);
            for image in target.wanted.definition.edits().images.iter() {
                warnings.push(format!("{} gets a copy of {} that names {image}, since that tag may hold other code now.", service.arn.name(), definition.arn.name()));
            }
            changes.services.push(target);
        }
        changes.families = self.registrations(&changes.services);
        let first = changes.services[0].wanted.definition.clone();
        Ok(Restart { work: Work::of(changes, first, warnings), obstacles })
    }

    fn target(
        &self,
        service: &Service,
        definition: &Definition,
        inspections: &Inspections,
        obstacles: &mut Problems,
    ) -> Target {
        let (name, timelines) = (service.arn.name(), &self.account.timelines);
        let is_unsettled =
            service.primary().is_some_and(|it| it.rollout != RolloutState::Completed);
        let mut others = service.deployments.iter().filter(|it| it.definition != definition.arn);
        let is_known_to_be_over = timelines
            .service(name)
            .established()
            .is_some_and(crate::release::timeline::Entry::is_good);
        if let Some(other) =
            others.find(|it| it.running > 0).filter(|_| is_unsettled && !is_known_to_be_over)
        {
            let (old, new) = (other.definition.name(), definition.arn.name());
            let why = format!(
                "{name} is between {old} and {new}, so it is not clear which to restart. Wait for that deployment to end, or roll it back"
            );
            obstacles.add("Services", why);
        }
        let (mut images, mut pins, mut code) = (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
        for container in &definition.containers {
            let running = self.running(service, definition, &container.name);
            let (found, pinned) = (inspections.get(&container.image), running.pinned());
            let holds_it = found
                .and_then(Inspection::known)
                .is_some_and(|now| now.digests().any(|it| running.has(it)));
            if inspections.get(&pinned) == Some(&Inspection::Missing) {
                let why = format!(
                    "{name} runs {pinned}, which no longer exists, so no new task could start"
                );
                obstacles.add_missing("Services", why);
            } else if running.digest().is_none() && service.desired > 0 {
                let why = format!(
                    "ECS does not say which digest of {pinned} {name} runs, so new tasks could get other code. To deploy whatever that tag holds, run: gatepost deploy --cluster {} --service {name} --image {pinned} --no-steps",
                    self.account.cluster.name()
                );
                obstacles.add("Services", why);
            } else if running.digest().is_some() && !has_digest(&container.image) && !holds_it {
                pins.insert(container.name.clone(), pinned);
            }
            if running.digest().is_some() {
                let named = pins.get(&container.name).unwrap_or(&container.image);
                code.insert(container.name.clone(), Binding::of(container, named));
            }
            let found = if holds_it { found } else { inspections.get(&running.pinned()) };
            images.insert(container.name.clone(), running.inspected(found));
        }
        let planned = if definition.active && pins.is_empty() {
            Planned::Registered(definition.arn.clone())
        } else {
            Planned::copy(&definition.arn, pins.into())
        };
        let before = timelines.service(name).before(&definition.arn, IfMoved::Fail);
        let wanted = Wanted { images, ..self.wanted(definition, planned) };
        let target = Target::new(service.arn.clone(), wanted, before);
        Target { code, is_forced: target.keeps_revision(), ..target }
    }

    fn wanted(&self, source: &Definition, definition: Planned) -> Wanted {
        Wanted {
            definition,
            images: self.account.images_of(source),
            settings: Some(source.document.settings()),
            settings_from: Some(self.account.timelines.settings_of(&source.arn).clone()),
        }
    }

    /// Schedules run a family's latest revision, so that is registered again after any copy.
    fn registrations(&self, targets: &[Target]) -> Vec<Registration> {
        let copies =
            targets.iter().map(|it| &it.wanted).filter(|it| !it.definition.is_registered());
        let latest =
            |wanted: &Wanted| self.account.definitions.get(wanted.definition.arn().family());
        let again = copies.clone().filter_map(latest).filter(|latest| latest.active);
        let again = again.map(|it| self.wanted(it, Planned::copy(&it.arn, BTreeMap::new().into())));
        let mut all: Vec<Registration> = Vec::new();
        for wanted in copies.cloned().chain(again) {
            if all.iter().all(|it| it.wanted.definition != wanted.definition) {
                let follows = latest(&wanted).map(|it| it.arn.clone());
                all.push(Registration::new(wanted, Purpose::Deployment, follows));
            }
        }
        all
    }
}
