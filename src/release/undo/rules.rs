//! What a rollback puts back, and how each service gets there. Pure.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::Scope;
use crate::api::Change;
use crate::model::{ContainerImages, Definition, DefinitionArn, Image, Inspections, Service};
use crate::release::record::{
    Binding, Changes, IfMoved, Planned, Purpose, Registration, Target, TargetState, Undoing, Wanted,
};
use crate::release::resolve::changes_between;
use crate::release::timeline::{Checks, Course, Entry, Timelines};

/// All that has been read.
pub struct Ground<'a> {
    pub scope: &'a Scope,
    pub timelines: &'a Timelines,
    pub services: &'a BTreeMap<String, Option<Service>>,
    pub definitions: &'a BTreeMap<DefinitionArn, Definition>,
    /// The images that each of those names.
    pub named: BTreeMap<&'a DefinitionArn, ContainerImages>,
    /// By family.
    pub latest: &'a BTreeMap<String, DefinitionArn>,
    pub inspections: &'a Inspections,
    /// See [`Self::withdrawn`].
    pub withdrawn: OnceCell<Vec<(Image, Timestamp)>>,
}

#[derive(Default)]
pub struct Undo {
    pub changes: Changes,
    /// Whether any of those alters anything.
    pub has_effect: bool,
    pub differences: Vec<Change>,
    /// A clause for each service that needs nothing.
    pub idle: Vec<String>,
    /// The old images that the request's sender is to inspect, before any of this is done.
    pub to_inspect: Vec<String>,
    pub warnings: Vec<String>,
}

impl Undo {
    pub fn stranded(&self) -> &[String] {
        self.changes.undoing.as_ref().map_or(&[], |undoing| &undoing.stranded)
    }
}

impl<'a> Ground<'a> {
    pub(super) fn is_good(&self, entry: &Entry) -> bool {
        entry.is_good() && (!self.scope.needs_checks || entry.checks == Checks::Passed)
    }

    /// A service's last good state at the moment.
    pub(super) fn old_state(&self, service: &str) -> Option<&'a Entry> {
        self.timelines
            .service(service)
            .standing_before(self.scope.moment)
            .find(|it| self.is_good(it))
    }

    pub(super) fn old_states(&self) -> impl Iterator<Item = &'a Entry> {
        self.scope.services.iter().filter_map(|service| self.old_state(service))
    }

    pub fn definitions_needed(&self) -> BTreeSet<DefinitionArn> {
        let current =
            self.scope.services.iter().filter_map(|it| self.timelines.service(it).current());
        let of_families =
            self.scope.families.iter().flat_map(|it| [self.old_revision(it), self.theirs(it)]);
        let entries = self.old_states().chain(current).chain(of_families.flatten());
        let old = self
            .scope
            .families
            .iter()
            .filter(|it| self.theirs(it).is_some())
            .filter_map(|it| self.old_revision(it));
        let origins = old.map(|entry| entry.state.settings_from.clone());
        entries.map(|entry| entry.state.definition.clone()).chain(origins).collect()
    }

    pub fn undo(&self, now: Timestamp) -> Undo {
        let (mut undo, mut stranded) = (Undo::default(), Vec::new());
        for name in &self.scope.services {
            if let Err(why) = self.put_service_back(name, &mut undo) {
                stranded.push(format!("{name} {why}"));
            }
        }
        for name in &self.scope.families {
            if let Err(why) = self.put_family_back(name, &mut undo) {
                stranded.push(format!("the family {name} {why}"));
            }
        }

        undo.changes.at = self.timelines.next_place(now);
        undo.changes.undoing =
            Some(Undoing { moment: self.scope.moment, stranded, not_before: None });
        undo
    }

    /// The error says why it cannot be, in words that follow its name.
    fn put_service_back(&self, name: &str, undo: &mut Undo) -> Result<(), String> {
        let (scope, timeline) = (self.scope, self.timelines.service(name));
        // A retry that fails before it gets to a service must still undo the first try.
        let last = if scope.needs_checks {
            timeline.changes().next_back()
        } else {
            timeline.since(scope.moment).next_back()
        };
        let (Some(last), Some(current)) = (last, timeline.current().or(last)) else {
            undo.idle.push(format!("{name} was not moved by the release"));
            return Ok(());
        };
        let Some(service) = self.services.get(name).and_then(Option::as_ref) else {
            undo.idle.push(format!("{name} is no longer an active service"));
            undo.warnings
                .push(format!("{name} is no longer an active service, so it is left alone."));
            return Ok(());
        };
        let old = self.old_state(name).ok_or("has no earlier deployment that succeeded")?;
        let made_it = |it: &&Entry| it.course != Course::Reverted && !it.is_a_restart();
        let maker = timeline.changes().rfind(made_it).unwrap_or(current);
        // A stack or a failed release must get the very revision back, though another is alike.
        let may_be_alike = scope.is_asked_for
            || !maker.is_a_deploy()
            || current.state.definition == old.state.definition;
        let is_there = current == old || (may_be_alike && current.holds(&old.state));
        if is_there && current.course == Course::Deployed && last.course != Course::Reverted {
            undo.idle.push(format!("{name} is on {} already", current.state.definition.name()));
            return Ok(());
        }
        let now = self.definitions.get(&current.state.definition);
        let wanted =
            match now.filter(|now| is_there && now.active && current.course != Course::Requested) {
                Some(now) => Wanted {
                    definition: Planned::Registered(now.arn.clone()),
                    images: current.state.images.clone(),
                    settings: Some(now.document.settings()),
                    settings_from: Some(current.state.settings_from.clone()),
                },
                None => self.restored(&old.state)?,
            };
        let if_moved = if scope.is_asked_for { IfMoved::Replace } else { IfMoved::Spare };
        let before = timeline.before(&current.state.definition, if_moved);
        let mut target = Target::new(service.arn.clone(), wanted, before);
        let is_theirs = maker.at >= scope.moment
            && maker.returns_to().is_none()
            && maker.release().is_none_or(|id| !scope.releases.contains(id));
        if is_theirs && !is_there && !scope.is_asked_for {
            target.state = TargetState::Spared;
        } else {
            self.complete(&mut target, current, is_there, undo);
            self.mind_traffic(&mut target, service, old, undo);
        }
        undo.changes.services.push(target);
        Ok(())
    }

    /// For a service that shifts traffic. ECS takes a deployment that is stopped back to the last
    /// that succeeded, at once. Anything else goes through every step.
    fn mind_traffic(&self, target: &mut Target, service: &Service, old: &Entry, undo: &mut Undo) {
        if !service.strategy.shifts_traffic {
            return;
        }
        let timeline = self.timelines.service(target.arn.name());
        let last_good = timeline.changes().rfind(|it| it.course == Course::Deployed);
        let returns_to = last_good.filter(|it| target.wanted.definition.is(&it.state.definition));
        target.is_forced |= returns_to.is_some_and(|it| it != old && !it.holds(&old.state));
        let waits = service.strategy.waits;
        if (target.is_forced || returns_to.is_none()) && !waits.is_zero() {
            undo.warnings.push(format!("ECS takes {} back through its traffic steps and bake time, which add {:#} to the deployment.", target.arn.name(), jiff::SignedDuration::try_from(waits).unwrap_or_default()));
        }
    }

    fn complete(&self, target: &mut Target, current: &Entry, is_there: bool, undo: &mut Undo) {
        let (name, wanted) = (target.arn.name(), &target.wanted);
        let (source, pins) =
            (&self.definitions[wanted.definition.arn()], wanted.definition.edits().images);
        for container in source.containers.iter().filter(|_| !is_there) {
            let named = pins.by_container.get(&container.name).unwrap_or(&container.image);
            let binding = Binding::of(container, named);
            let image = &wanted.images[&container.name];
            if image.digest().is_some() {
                target.code.insert(container.name.clone(), binding);
            } else if self.is_withdrawn_from(image.name()) {
                undo.warnings.push(format!(
                    "{name} ran {}, and ECS did not report which digest that was. The service gets \
                     whatever that tag holds now. Check that this is the old code.",
                    image.name()
                ));
            }
        }
        // The tag holds the old code again, which the service's deployment will not notice.
        target.is_forced = target.keeps_revision() && !is_there;
        undo.has_effect = true;
        let now =
            self.definitions.get(&current.state.definition).map(|it| (it, &current.state.images));
        undo.differences.extend(changes_between(name, now, (source, &wanted.images)));

        if wanted.definition.is_registered() {
            return;
        }
        if !source.active {
            let revision = source.arn.name();
            undo.warnings
                .push(format!("{revision} has been deregistered, so {name} gets a copy of it."));
        }
        if undo.changes.families.iter().all(|it| it.wanted.definition != wanted.definition) {
            let follows = self.latest.get(source.arn.family()).cloned();
            undo.changes.families.push(Registration::new(
                wanted.clone(),
                Purpose::Deployment,
                follows,
            ));
        }
    }
}
