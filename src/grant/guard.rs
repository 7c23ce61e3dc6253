//! Judging things against the request's grant, with as few reads as will settle it.

use futures_util::future::try_join_all;

use super::holdings::Holdings;
use super::rules::first_outside;
use super::thing::Thing;
use crate::context::Context;
use crate::model::{Definition, DefinitionArn, Error, Fault, Grant, Service, account_in, name_in};

/// It begins with what the request has read in any case, and asks ECS about the grant's other
/// services only before it would refuse. With no grant, it lets everything through.
pub struct Guard<'a> {
    cx: &'a Context,
    held: Holdings,
    /// The names of all the grant's services, once they have been read.
    services: Option<Vec<String>>,
}

impl<'a> Guard<'a> {
    pub fn new(cx: &'a Context) -> Self {
        let account = cx.config.clusters.first().and_then(|it| account_in(it.as_str()));
        let held = Holdings { account: account.unwrap_or_default().into(), ..Holdings::default() };
        Self { cx, held, services: None }
    }

    /// `live` is what it is on, if that is known better than from a read.
    pub fn note_service(&mut self, service: &Service, live: Option<&DefinitionArn>) {
        if self.has(service.arn.name()) {
            self.held.add_service(service, &self.cx.config.stack);
            self.held.revisions.extend(live.cloned());
        }
    }

    /// For a lock that `service` remembers.
    pub fn note_lock(&mut self, service: &str, lock: Option<&String>) {
        if self.has(service) {
            self.held.locks.extend(lock.cloned());
        }
    }

    /// Call it after the services have been noted.
    pub fn note_revision(&mut self, definition: &Definition) {
        self.held.add_revision(definition);
    }

    /// For the latest ACTIVE revision of a family.
    pub fn note_latest(&mut self, latest: &Definition) {
        self.held.add_family(latest.arn.family(), Some(latest));
    }

    /// All of the grant's, once a refusal has had them read.
    pub fn services(&self) -> &[String] {
        self.services.as_deref().unwrap_or_default()
    }

    fn has(&self, service: &str) -> bool {
        self.cx.confining_grant().is_some_and(|grant| grant.has_service(service))
    }

    pub async fn first_outside(&mut self, things: &[Thing]) -> Result<Option<Thing>, Fault> {
        let Some(grant) = self.cx.confining_grant() else { return Ok(None) };
        while let Some(thing) = first_outside(grant, &self.held, things) {
            if !self.learn_about(grant, thing, things).await? {
                return Ok(Some(thing.clone()));
            }
        }
        Ok(None)
    }

    pub async fn covers(&mut self, things: &[Thing]) -> Result<bool, Fault> {
        Ok(self.first_outside(things).await?.is_none())
    }

    pub async fn require(&mut self, things: &[Thing]) -> Result<(), Error> {
        let outside = self.first_outside(things).await?;
        self.refuse(outside, None)
    }

    /// Refuses `outside`, if it is anything. With a `subject`, such as "the rollback would reach",
    /// the refusal does not give its name away.
    pub fn refuse(&self, outside: Option<Thing>, subject: Option<&str>) -> Result<(), Error> {
        match (outside.zip(self.cx.confining_grant()), subject) {
            (None, _) => Ok(()),
            (Some((thing, grant)), None) => Err(thing.refusal(grant)),
            (Some((thing, grant)), Some(subject)) => Err(thing.nameless_refusal(grant, subject)),
        }
    }

    /// Reads something that could bring `thing` into the grant. False if there is nothing left.
    async fn learn_about(
        &mut self,
        grant: &Grant,
        thing: &Thing,
        all: &[Thing],
    ) -> Result<bool, Fault> {
        match thing {
            Thing::Cluster(_) | Thing::Service(_) | Thing::EveryService | Thing::Hosts => Ok(false),
            _ if self.services.is_none() => self.read_services(grant).await.map(|()| true),
            Thing::Power { family, .. } if !self.held.families.contains(family) => {
                let latest = self.cx.ecs.definition(family).await?.filter(|it| it.active);
                self.held.add_family(family, latest.as_ref());
                Ok(true)
            }
            Thing::Power { family, power } => {
                self.read_revisions(|it| power.is_file_system || it.family() == family).await
            }
            // A gate's role is most likely that of the service which runs its family.
            Thing::Role(_) => {
                let is_reached =
                    |it: &DefinitionArn| all.contains(&Thing::Family(it.family().into()));
                Ok(self.read_revisions(is_reached).await? || self.read_revisions(|_| true).await?)
            }
            Thing::Family(_)
            | Thing::Lock(_)
            | Thing::Network(_)
            | Thing::PlaceOnHost
            | Thing::Volume(_) => Ok(false),
        }
    }

    async fn read_services(&mut self, grant: &Grant) -> Result<(), Fault> {
        let mut names = grant.service_patterns();
        let Ok(cluster) = self.cx.config.cluster(&grant.cluster) else {
            unreachable!("a grant is entered only if its cluster is the stack's")
        };
        if names.iter().any(|it| it.contains('*')) {
            names = self.cx.ecs.list_services(&cluster).await?;
        }
        let names: Vec<_> = names.iter().map(|it| name_in(it)).filter(|it| self.has(it)).collect();
        let services = self.cx.ecs.services(&cluster, &names).await?;
        for service in &services {
            self.note_service(service, None);
        }
        self.services = Some(services.iter().map(|it| it.arn.name().to_owned()).collect());
        Ok(())
    }

    /// A few at a time, since a cluster may have hundreds and ECS allows few such reads.
    async fn read_revisions(
        &mut self,
        is_of_use: impl Fn(&DefinitionArn) -> bool,
    ) -> Result<bool, Fault> {
        let unread = self.held.revisions.difference(&self.held.read).filter(|it| is_of_use(it));
        let unread: Vec<_> = unread.take(10).cloned().collect();
        let reads: Vec<_> = unread.iter().map(|arn| self.cx.ecs.definition(arn.as_str())).collect();
        for definition in try_join_all(reads).await?.iter().flatten() {
            self.held.add_revision(definition);
        }
        self.held.read.extend(unread.iter().cloned());
        Ok(!unread.is_empty())
    }
}
