//! The API's actions that look through the past.

use crate::api::{Action, AuditEntry, AuditList, ListReleases, ReleaseList};
use crate::audit::{self, Filter};
use crate::context::Context;
use crate::grant::Thing;
use crate::model::{ClusterArn, Error};
use crate::release::{self, Confinement};
use crate::spec::{Problems, time};

pub async fn releases(cx: &Context, request: ListReleases) -> Result<ReleaseList, Error> {
    let (cluster, mut confinement) = (cluster_of(cx, &request)?, Confinement::new(cx));
    let filter = filter_of(cx, &request, cluster.as_ref(), &mut confinement).await?;
    Ok(release::list(cx, filter, request.next_token.as_deref(), &mut confinement).await?)
}

pub async fn audit(cx: &Context, request: ListReleases) -> Result<AuditList, Error> {
    let (cluster, mut confinement) = (cluster_of(cx, &request)?, Confinement::new(cx));
    let filter = filter_of(cx, &request, cluster.as_ref(), &mut confinement).await?;
    let mut page = audit::page(cx, filter, request.next_token.as_deref()).await?;
    for entry in std::mem::take(&mut page.audit) {
        let is_of_grants = entry.action == Action::PutGrant || entry.action == Action::DeleteGrant;
        let is_hidden = is_of_grants && cx.confining_grant().is_some();
        if !is_hidden && confinement.covers(&reach_of(&entry)).await? {
            page.audit.push(entry);
        }
    }
    Ok(page)
}

/// A grant's history is that of its cluster.
fn cluster_of(cx: &Context, request: &ListReleases) -> Result<Option<ClusterArn>, Error> {
    let own = cx.confining_grant().map(|grant| &grant.cluster);
    request.cluster.as_ref().or(own).map(|name| cx.cluster(name)).transpose()
}

async fn filter_of<'a>(
    cx: &Context,
    ListReleases { lock, service, services, since, until, .. }: &'a ListReleases,
    cluster: Option<&'a ClusterArn>,
    confinement: &mut Confinement<'_>,
) -> Result<Filter<'a>, Error> {
    let (mut problems, now) = (Problems::default(), cx.now());
    let filter = Filter {
        lock: lock.as_deref(),
        cluster,
        service: service.as_deref(),
        services: services.as_deref().unwrap_or_default(),
        since: since.as_ref().and_then(|it| problems.note("Since", time::since(it, now))),
        before: until
            .as_ref()
            .and_then(|it| Some(problems.note("Until", time::period(it, now))?.end)),
    };
    problems.or(())?;
    let named = filter.names().map(|name| Thing::Service(name.to_owned()));
    let named: Vec<_> = named.chain(lock.clone().map(Thing::Lock)).collect();
    confinement.require(&named).await?;
    Ok(filter)
}

/// As for a release, a service's entry shows whichever lock went with it.
fn reach_of(AuditEntry { action, about, .. }: &AuditEntry) -> Vec<Thing> {
    let is_of_fleets = *action == Action::PutFleet || *action == Action::DeleteFleet;
    (about.services.iter().cloned().map(Thing::Service))
        .chain(about.families.iter().cloned().map(Thing::Family))
        .chain(about.lock.clone().filter(|_| about.services.is_empty()).map(Thing::Lock))
        .chain(is_of_fleets.then_some(Thing::Hosts))
        .collect()
}
