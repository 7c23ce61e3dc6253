//! Keeping releases within a grant: what each reaches, whether it is being worked out or is stored.

use std::collections::{BTreeMap, BTreeSet};

use super::record::{Planned, QueueId, Release};
use super::resolve::Account;
use super::spec::ReleaseSpec;
use super::timeline::{Reader, Subject, Timelines};
use crate::context::Context;
use crate::grant::{self, Guard, Thing};
use crate::model::{
    Definition, DefinitionArn, Edits, Error, Fault, Grant, Permission, Service, family_in, name_in,
};

pub(super) const REACHED_BY_ROLLBACK: &str = "the rollback would reach";

/// A [`Guard`] that also knows which locks services remember.
pub struct Confinement<'a> {
    cx: &'a Context,
    guard: Guard<'a>,
    /// Those that the request has read or brought.
    definitions: BTreeMap<DefinitionArn, Definition>,
    /// The services whose remembered lock is known.
    remembered: BTreeSet<String>,
}

impl<'a> Confinement<'a> {
    pub fn new(cx: &'a Context) -> Self {
        let (definitions, remembered) = Default::default();
        Self { cx, guard: Guard::new(cx), definitions, remembered }
    }

    pub(super) fn note_account(&mut self, account: &Account) {
        let definitions = account.definitions.values().chain(account.given.values());
        let latest = account.definitions.iter().filter(|(key, it)| *key == it.arn.family());
        self.note(account.services.iter(), &account.timelines, definitions, latest.map(|it| it.1));
    }

    /// Takes in what the request has read in any case. `latest` has families' latest revisions.
    pub(super) fn note<'d>(
        &mut self,
        services: impl Iterator<Item = &'d Service>,
        timelines: &Timelines,
        definitions: impl Iterator<Item = &'d Definition>,
        latest: impl Iterator<Item = &'d Definition>,
    ) {
        if self.cx.confining_grant().is_none() {
            return;
        }
        for service in services {
            let live = timelines.service(service.arn.name()).established();
            self.guard.note_service(service, live.map(|entry| &entry.state.definition));
            self.note_lock(service.arn.name(), timelines);
        }
        for definition in definitions {
            self.guard.note_revision(definition);
            self.definitions.insert(definition.arn.clone(), definition.clone());
        }
        latest.filter(|it| it.active).for_each(|it| self.guard.note_latest(it));
    }

    pub(super) fn note_lock(&mut self, service: &str, timelines: &Timelines) {
        self.guard.note_lock(service, timelines.service(service).remembered_lock());
        self.remembered.insert(service.to_owned());
    }

    async fn first_outside(&mut self, things: &[Thing]) -> Result<Option<Thing>, Fault> {
        let outside = self.guard.first_outside(things).await?;
        let cluster =
            self.cx.confining_grant().and_then(|it| self.cx.config.cluster(&it.cluster).ok());
        let (Some(Thing::Lock(_)), Some(cluster)) = (&outside, cluster) else { return Ok(outside) };
        let mut others = self.guard.services().to_vec();
        others.retain(|name| !self.remembered.contains(name));
        let mut reader = Reader::new(self.cx, &cluster);
        reader.load(others.iter().cloned().map(Subject::Service).collect::<Vec<_>>()).await?;
        for name in &others {
            self.note_lock(name, &reader.timelines);
        }
        self.guard.first_outside(things).await
    }

    pub async fn covers(&mut self, things: &[Thing]) -> Result<bool, Fault> {
        Ok(self.first_outside(things).await?.is_none())
    }

    /// For things that the request names.
    pub async fn require(&mut self, things: &[Thing]) -> Result<(), Error> {
        let outside = self.first_outside(things).await?;
        self.guard.refuse(outside, None)
    }

    /// For things that it does not. `subject` begins the refusal.
    pub(super) async fn require_unnamed(
        &mut self,
        subject: &str,
        things: &[Thing],
    ) -> Result<(), Error> {
        let outside = self.first_outside(things).await?;
        self.guard.refuse(outside, Some(subject))
    }

    /// For a release that is about to begin: all that it would change or run. This is what confines
    /// a request. The checks on what it names only keep a refusal from telling of other things.
    /// `untried` has the given definitions that it will try on ECS, used or not.
    pub(super) async fn admit(
        &mut self,
        release: &Release,
        untried: &[Planned],
    ) -> Result<(), Error> {
        let tried = untried.iter().map(|planned| (planned, planned.edits()));
        let all: Vec<_> = definitions(release).chain(tried).collect();
        if let Some(grant) = self.cx.confining_grant() {
            self.admit_to_grant(grant, release, &all).await?;
        }
        self.cx.check_families(all.iter().map(|(planned, _)| planned.arn().family()))
    }

    async fn admit_to_grant(
        &mut self,
        grant: &Grant,
        release: &Release,
        all: &[(&Planned, Edits)],
    ) -> Result<(), Error> {
        // Without `Release`, this is only a plan.
        if release.policy().ignores_freeze && grant.allows(Permission::Release) {
            grant::require(grant, Permission::Freeze, "IgnoreFreeze")?;
        }
        let mut things = places(release);
        for (planned, edits) in all {
            let arn = planned.arn();
            let read = match self.definitions.get(arn) {
                Some(known) => Some(known.clone()),
                None => self.cx.ecs.definition(arn.as_str()).await?,
            };
            let gone = || Error::not_found(format!("there is no task definition {}", arn.name()));
            things.extend(Thing::in_definition(&read.ok_or_else(gone)?.edited(edits)));
        }
        for index in 0..release.work.steps.len() {
            things.extend(Thing::in_placement(&release.launch(index, 0).0.placement));
        }
        things.extend(locks(release));
        let outside = self.first_outside(&things).await?;
        self.guard.refuse(outside, release.rollback().map(|_| REACHED_BY_ROLLBACK))
    }

    /// Whether a stored release may be seen. One of the grant's services shows whichever lock it
    /// took, or its history would have gaps.
    pub async fn shows(&mut self, release: &Release) -> Result<bool, Fault> {
        self.covers(&self.reach_of(release, release.subjects().next().is_none())).await
    }

    pub(super) async fn keep_shown(
        &mut self,
        releases: Vec<Release>,
    ) -> Result<Vec<Release>, Fault> {
        let mut shown = Vec::new();
        for release in releases {
            if self.shows(&release).await? {
                shown.push(release);
            }
        }
        Ok(shown)
    }

    pub(super) async fn require_to_see(&mut self, release: &Release) -> Result<(), Error> {
        let things = self.reach_of(release, release.subjects().next().is_none());
        self.require_unnamed("that release has", &things).await
    }

    /// To end a release, or to resolve its step, frees its locks.
    pub(super) async fn require_to_end(&mut self, release: &Release) -> Result<(), Error> {
        let subject = format!("this would reach release {}, which has", release.id);
        self.require_unnamed(&subject, &self.reach_of(release, true)).await
    }

    fn reach_of(&self, release: &Release, with_locks: bool) -> Vec<Thing> {
        let Some(grant) = self.cx.confining_grant() else { return Vec::new() };
        let mut things = places(release);
        // The rest was judged when this grant started it.
        if release.via.grant.as_ref() == Some(&grant.name) {
            return things;
        }
        let of_services = release.targets().flat_map(|it| [it.definition(), &it.before.definition]);
        let of_services: BTreeSet<_> = of_services.map(DefinitionArn::family).collect();
        let families = definitions(release).map(|(planned, _)| planned.arn().family());
        let families = families.chain([release.work.definition.arn().family()]);
        let others = families.filter(|family| !of_services.contains(family));
        things.extend(others.map(|family| Thing::Family(family.to_owned())));
        things.extend(locks(release).filter(|_| with_locks));
        things
    }
}

/// The services that `spec` names.
pub(super) fn services_in(spec: &ReleaseSpec) -> Vec<Thing> {
    let names = spec.services.iter().map(|it| &it.name).chain(&spec.launch_like);
    names.map(|name| Thing::Service(name_in(name).to_owned())).collect()
}

/// The families that `spec` names.
pub(super) fn families_in(spec: &ReleaseSpec) -> Vec<Thing> {
    let mut names: Vec<_> = spec.clone().references_mut().map(std::mem::take).collect();
    names.extend(spec.given().iter().map(|it| it.family().to_owned()));
    names.iter().chain(spec.families()).map(|it| Thing::Family(family_in(it).to_owned())).collect()
}

pub(super) fn thing_of(queue: &QueueId) -> Option<Thing> {
    match queue {
        QueueId::Lock(name) => Some(Thing::Lock(name.clone())),
        QueueId::Service { name, .. } => Some(Thing::Service(name.clone())),
        QueueId::Cluster(_) => Some(Thing::EveryService),
        // Whoever shares it is only made to wait, unless `Supersede` would end them.
        QueueId::Step(_) => None,
    }
}

/// Its cluster and its services.
fn places(release: &Release) -> Vec<Thing> {
    let model = release.deploy().and_then(|deploy| deploy.launched_like.as_ref());
    let services = release.subjects().chain(model).map(|it| Thing::Service(it.name().to_owned()));
    let queued = release.queues.iter().filter_map(thing_of);
    [Thing::Cluster(release.cluster.name().to_owned())]
        .into_iter()
        .chain(services)
        .chain(queued.filter(|it| !matches!(it, Thing::Lock(_))))
        .collect()
}

fn locks(release: &Release) -> impl Iterator<Item = Thing> {
    let queued = release.queues.iter().filter_map(thing_of);
    release
        .lock
        .clone()
        .map(Thing::Lock)
        .into_iter()
        .chain(queued.filter(|it| matches!(it, Thing::Lock(_))))
}

/// Each that it runs, registers or gives to a service, with what is put into it.
fn definitions(release: &Release) -> impl Iterator<Item = (&Planned, Edits)> {
    // The container that installs the relay is gatepost's own.
    let steps = release.work.steps.iter();
    let steps =
        steps.map(|step| (&step.definition, Edits { container: None, ..step.edits.clone() }));
    let wanted = release.legs().flat_map(|changes| {
        let families = changes.families.iter().map(|it| &it.wanted.definition);
        changes.services.iter().map(|it| &it.wanted.definition).chain(families)
    });
    steps.chain(wanted.map(|planned| (planned, planned.edits())))
}
